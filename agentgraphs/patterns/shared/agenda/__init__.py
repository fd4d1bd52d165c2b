"""Plans in prose, carried out a step at a time: what Plan-and-Execute and BabyAGI share."""
