"""Print the contents of ``execution/kernel_signatures.txt``, from the kernels that a scan loads."""

import multiprocessing

from numba.core import event, types

import skysift
from skysift.execution.precompilation import format_type, get_qualified_name, parse_type
from skysift.measures import jit
from skysift.simulate.sky import simulate_sky


def run_scan():
    skysift.scan(simulate_sky((900, 900), seed=1, n_points=600, n_complex=20).hdu(), workers=1)


def list_signatures():
    # A kernel that was compiled for another one is never loaded, so another process fills the cache first.
    process = multiprocessing.get_context("spawn").Process(target=run_scan)
    process.start()
    process.join()
    signatures, load_overload = [], jit._KernelCache.load_overload

    def record_signature(cache, signature, context):
        # A kernel that another one calls is requested only during that one's compilation.
        if not sum(1 if item.is_start else -1 for _, item in compilations.buffer):
            signatures.append((get_qualified_name(cache._py_func), types.BaseTuple.from_types(signature)))
        return load_overload(cache, signature, context)

    jit._KernelCache.load_overload = record_signature
    with event.install_recorder("numba:compile") as compilations:
        run_scan()
    for name, argument_types in signatures:
        assert parse_type(format_type(argument_types)) == argument_types, name
    return [f"{name} {format_type(argument_types)}" for name, argument_types in signatures]


if __name__ == "__main__":
    print("# The output of tests/execution/list_kernel_signatures.py.", *list_signatures(), sep="\n")
