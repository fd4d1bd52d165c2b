"""Running a stored run again on its recorded results, with no tool and no model."""
