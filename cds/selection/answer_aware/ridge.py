"""Ridge regression in its primal form, whose size depends on the features and not on the rows."""

import numpy as np
lazy from scipy import linalg
lazy from scipy.sparse import csr_array

_BLOCK_ROWS = 4096


class RidgeRegression:
    """Maps a row of sparse features and a row of dense features to a row of targets."""

    def __init__(
        self, sparse: csr_array, dense: np.ndarray, targets: csr_array, penalty: float
    ) -> None:
        sparse_width = sparse.shape[1]
        width = sparse_width + dense.shape[1]
        gram = np.zeros((width, width))
        moments = np.zeros((width, targets.shape[1]), np.float32)
        for start in range(0, len(dense), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            # float64, so that rounding cannot make the Gram matrix indefinite.
            sparse_rows = sparse[rows].astype(np.float64)
            dense_rows = dense[rows].astype(np.float64)
            gram[:sparse_width, :sparse_width] += (sparse_rows.T @ sparse_rows).toarray()
            gram[:sparse_width, sparse_width:] += sparse_rows.T @ dense_rows
            gram[sparse_width:, sparse_width:] += dense_rows.T @ dense_rows
            moments[:sparse_width] += (sparse[rows].T @ targets[rows]).toarray()
            moments[sparse_width:] += (targets[rows].T @ dense[rows]).T
        gram[np.diag_indices(width)] += penalty
        # Only the upper triangle is read.
        inverse = linalg.inv(gram, overwrite_a=True, assume_a="pos", lower=False)
        self._inverse = inverse.astype(np.float32)
        self._weights = self._inverse @ moments
        self._sparse_width = sparse_width

    def predict_targets(
        self, sparse: csr_array, dense: np.ndarray, own_targets: np.ndarray | None = None
    ) -> np.ndarray:
        """Predicts one row.

        For a training row, pass its `own_targets`: the result is then that of a fit without the row.
        """
        prediction: np.ndarray = sparse.data @ self._weights[sparse.indices]
        prediction += dense @ self._weights[self._sparse_width :]
        if own_targets is None:
            return prediction
        columns = np.concatenate([sparse.indices, self._sparse_width + np.arange(len(dense))])
        values = np.concatenate([sparse.data, dense])
        leverage = values @ self._inverse[np.ix_(columns, columns)] @ values
        held_out: np.ndarray = (prediction - leverage * own_targets) / (1 - leverage)
        return held_out
