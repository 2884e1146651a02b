"""Short names for array types. The model file checks a stored array's dtype against them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]
Bools = NDArray[np.bool_]

NO_SCORES: Floats = np.empty(0)
