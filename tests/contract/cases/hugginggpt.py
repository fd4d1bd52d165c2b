from tests.contract.cases.rewoo import CASE

__all__ = ["CASE"]  # With plain tools, each the only expert of its kind, the calls are ReWOO's.
