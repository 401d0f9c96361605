"""Indexing of device memory that costs one instruction."""

from typing import Any

from numba.cuda import config

if config.ENABLE_CUDASIM:

    def starting_at(array: Any, index: Any) -> Any:
        return array[index:]

else:
    from numba.cuda import extending, types

    @extending.intrinsic  # type: ignore[untyped-decorator]
    def starting_at(_: Any, array: Any, index: Any) -> Any:  # type: ignore[misc]
        """Unlike a slice, it has no length to keep in registers, and no negative indices."""

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[0]).data
            return builder.gep(data, [arguments[1]])

        return types.CPointer(array.dtype)(array, types.int64), generate
