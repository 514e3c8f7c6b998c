"""Read a fitted kernel store. docs/features.md specifies the format."""

from dgc.feature_kernel.fitted_kernel import FittedKernel
from dgc.feature_kernel.kernel_forms import KernelForm
from dgc.feature_kernel.latent import LatentFeatures
from dgc.feature_kernel.pair_features import PairFeatureExtractor
from dgc.feature_kernel.store_writer import KIND, LATENT_KEYS
from dgc.link_prediction.stacking_glm import StackingGLM
from dgc.storage.array_group import read_group
from dgc.storage.paths import Location


def load_kernel(path: Location) -> FittedKernel:
    """Return the kernel that `FittedKernel.save` wrote. Its predictions require `features`.

    Examples
    --------
    >>> import dgc, tempfile
    >>> planted = dgc.generate(300, 2)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     dgc.fit_kernel(planted.graph, planted.labels).save(f"{directory}/kernel.zarr")
    ...     dgc.load_kernel(f"{directory}/kernel.zarr").predict([(0, 1)], planted.labels).shape
    (1,)
    """
    group = read_group(path, KIND)
    stored_fields = dict(group.attributes)
    stored_fields.update((name, array.read()) for name, array in group.arrays.items())
    latent = LatentFeatures(
        tuple(stored_fields["names"].tolist()),
        **{key: stored_fields[key] for key in (*LATENT_KEYS, "n_missing")},
        categories=tuple(stored_fields["categories"]),
    )
    divergences = stored_fields["divergences"]
    forms = {
        key: KernelForm(stored_fields[key], divergences[key]) for key in ("distance", "bilinear")
    }
    values = (stored_fields[key] for key in ("reference", "rarity", "mean_degree", "directed"))
    glms = (StackingGLM.from_stored(stored_fields, prefix) for prefix in ("chances_", "weights_"))
    stored_fields["null_divergence"] = divergences["none"]
    metadata = (
        stored_fields[key] for key in ("density", "null_divergence", "weighted", "ids", "degrees")
    )
    return FittedKernel(PairFeatureExtractor(latent, forms, *values), *glms, *metadata)
