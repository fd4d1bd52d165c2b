from tests.contract.cases import Case

CASE = Case({})
