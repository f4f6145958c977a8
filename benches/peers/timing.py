"""Time a JAX function without its compilation."""

import time
from collections.abc import Callable
from typing import Any

import jax


def timed(function: Callable[..., Any], *arguments: object) -> tuple[Any, dict[str, float]]:
    """Compile `function` ahead of time and run it once, with its arguments already on the device."""
    placed = jax.block_until_ready(jax.device_put(arguments))
    start = time.perf_counter()
    compiled = jax.jit(function).lower(*placed).compile()
    ready = time.perf_counter()
    result = jax.block_until_ready(compiled(*placed))
    return result, {"compile_s": ready - start, "seconds": time.perf_counter() - ready}
