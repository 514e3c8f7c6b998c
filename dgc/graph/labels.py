"""The dtype of block labels in passes that hold k x k matrices. A summary's labels are int32."""

import numpy as np

#: 16 bits, because label reads are random accesses. k x k matrices exhaust memory before overflow.
LABEL_DTYPE = np.int16
MAX_BLOCKS = int(np.iinfo(LABEL_DTYPE).max)
