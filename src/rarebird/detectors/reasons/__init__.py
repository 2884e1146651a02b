"""Why a row got its score: the cells that, put right, make the detector find the row ordinary."""
