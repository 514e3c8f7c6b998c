"""Write a fitted kernel as a store. docs/features.md specifies the format."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.storage.array_group import check_store_replaceable, write_group
from dgc.storage.paths import Location

if TYPE_CHECKING:
    from dgc.feature_kernel.fitted_kernel import FittedKernel

KIND = "fitted kernel"
#: The stored arrays that have the names of public attributes of `LatentFeatures`.
LATENT_KEYS = ("components", "variance_shares", "class_means", "mean", "scale", "column_shares")


def save_kernel(kernel: FittedKernel, path: Location, force: bool) -> None:
    check_store_replaceable(path, KIND)
    extractor, latent = kernel.evidence, kernel.latent
    arrays = {key: getattr(latent, key) for key in LATENT_KEYS} | kernel.theta
    arrays |= {"names": np.array(latent.names), "ids": kernel.ids, "degrees": kernel.degrees}
    arrays["reference"] = extractor.reference_coordinates
    arrays["rarity"] = extractor.inverse_document_frequency
    attributes: dict[str, Any] = {"density": kernel.density, "weighted": kernel.weighted}
    attributes |= {"mean_degree": extractor.mean_degree, "directed": extractor.directed}
    attributes |= {"categories": latent.categories, "n_missing": latent.n_missing}
    attributes["divergences"] = kernel.divergences
    for prefix, glm in (("chances_", kernel.chances), ("weights_", kernel.weights)):
        for key, value in glm.to_stored().items() if glm else ():
            (arrays if isinstance(value, np.ndarray) else attributes)[prefix + key] = value
    write_group(path, KIND, arrays, attributes, force=force)
