"""One step of maximum-likelihood training, in JAX. The networks are those of `kernels/search/sampling.py`."""

from typing import Any

from wbik_core.extras import importing
from wbik_core.kernels.search.sampling import LEAST_SCALE, LOG_SCALE_SHIFT

with importing("learn"):
    import jax
    import jax.numpy as jnp

MOMENTUM, SQUARES, WEIGHT_DECAY = 0.9, 0.99, 0.01
ADAM_RATE = 0.15  # the last layer's learning rate, as a share of the others'
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # Muon's polynomial (Jordan et al., 2024)


def negative_log_likelihood(weights: Any, inputs: Any, positions: Any) -> Any:
    """Of one joint's (n,) positions, scaled from -1 to 1, under its network's mixtures for (n, inputs)."""
    first, hidden, last = weights
    for matrix in (first, *hidden):
        inputs = jnp.maximum(inputs @ matrix[:-1] + matrix[-1], 0.0) ** 2
    logits, means, log_scales = jnp.split(inputs @ last[:-1] + last[-1], 3, axis=1)
    scales = LEAST_SCALE + jnp.exp(jnp.minimum(log_scales + LOG_SCALE_SHIFT, 3.0))
    z = jnp.abs(positions[:, None] - means) / scales
    densities = -z - 2.0 * jnp.log1p(jnp.exp(-z)) - jnp.log(scales)
    return -jax.nn.logsumexp(jax.nn.log_softmax(logits) + densities, axis=1).mean()


def _orthogonalized(matrices: Any) -> Any:
    """The matrices with their singular values brought near one."""
    (a, b, c), x = NEWTON_SCHULZ, matrices / (jnp.linalg.norm(matrices, axis=(-2, -1), keepdims=True) + 1e-9)
    for _ in range(5):
        gram = x @ x.mT
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x


@jax.jit
def train_step(state: Any, inputs: Any, positions: Any, rate: float, count: float) -> Any:
    """The next (weights, momenta, mean squares), by Muon and in the last layer by Adam.

    `inputs` is (n, joints, inputs), `positions` is (n, joints), and `count` numbers the steps from one.
    """

    def one_joint(arguments: Any) -> Any:
        (weights, momenta, squares), inputs, positions = arguments
        gradients = [jnp.nan_to_num(each) for each in jax.grad(negative_log_likelihood)(weights, inputs, positions)]
        norm = jnp.sqrt(sum(jnp.sum(each**2) for each in gradients)) + 1e-9
        gradients = [each / norm for each in gradients]
        momenta = [MOMENTUM * old + (1 - MOMENTUM) * new for old, new in zip(momenta, gradients, strict=True)]
        squares = SQUARES * squares + (1 - SQUARES) * gradients[2] ** 2
        steps = [_orthogonalized(MOMENTUM * momenta[i] + (1 - MOMENTUM) * gradients[i]) for i in range(2)]
        steps.append(ADAM_RATE * momenta[2] / (jnp.sqrt(squares / (1 - SQUARES**count)) + 1e-8))
        weights = [old - rate * (step + WEIGHT_DECAY * old) for old, step in zip(weights, steps, strict=True)]
        return weights, momenta, squares

    return jax.lax.map(one_joint, (state, inputs.swapaxes(0, 1), positions.T))
