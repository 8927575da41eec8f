"""YAML and pickle can name one value many times, so a small file could unfold without end.

These checks add up the size that the data would have if written out, and build none of it.
"""

import io
import pickletools
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass

import yaml

from treegen import limits
from treegen.errors import TreegenError

_FREE_CHARACTERS = 10_000_000


def too_deep(source: str) -> TreegenError:
    return TreegenError(
        f"{source} is nested too deeply, past the limit of {limits.MOST_NESTING:,}. "
        "Save the tree with model.save instead."
    )


def _require_few_repeats(repeated: int, written: int, source: str, means: str) -> None:
    if repeated > (most := limits.most_repeats(written, _FREE_CHARACTERS)):
        raise TreegenError(
            f"{source} repeats its parts through {means}, past its limit of {most:,} characters. "
            "Write each part out in full."
        )


def bounded_events(events: Iterable[yaml.Event], length: int, source: str) -> Iterator[yaml.Event]:
    """Pass on the parser's events for a text of this length, until its aliases repeat too much."""
    size = repeated = 0
    sizes: dict[str | None, int] = {}
    starts: list[tuple[str | None, int]] = []
    for event in events:
        size += 1
        if isinstance(event, yaml.ScalarEvent):
            size += len(event.value)
            sizes[event.anchor] = len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            starts.append((event.anchor, size))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = starts.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            repeated += sizes.get(event.anchor, 0)
            _require_few_repeats(repeated, length, source, "YAML aliases")
        yield event


@dataclass(slots=True)
class _Item:
    """Stands for an object on the unpickler's stack."""

    size: int = 1
    depth: int = 0


class _Unescaped(io.BytesIO):
    """pickletools rejects Python 2's text if it unescapes to more than ASCII."""

    def readline(self, size: int | None = -1, /) -> bytes:
        return super().readline(size).replace(b"\\", b"/")


_STORES = ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE")
_FETCHES = ("GET", "BINGET", "LONG_BINGET")
_UPDATES = ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD")


def sound_pickle(content: bytes, source: str) -> bytes:
    """A pickle up to its first damage, so that the unpickler can name any code before that.

    The unpickler allocates any length or memo index that a file declares, and it hashes a tuple
    by recursion in C, once for each time that the tuple is named.
    """
    stream, end = _Unescaped(content), 0
    try:
        for _ in _follow(stream, len(content), source):
            end = stream.tell()
    except TreegenError:
        raise
    except (ValueError, LookupError, OverflowError):
        return content[:end]
    return content


def _follow(stream: io.BytesIO, length: int, source: str) -> Iterator[None]:
    """Follow a pickle's steps without taking them, and pause after each."""
    stack: list[_Item] = []
    marks: list[int] = []
    memo: dict[int, _Item] = {}
    repeated = 0
    for step, argument, _ in pickletools.genops(stream):
        name = step.name
        if name == "MARK":
            marks.append(len(stack))
        elif name in _STORES:
            memo[len(memo) if argument is None else argument] = stack[-1]
            if argument is not None and argument > length:
                raise ValueError("it numbers more objects than it holds")
        elif name in _FETCHES or name == "DUP":
            stack.append(stack[-1] if argument is None else memo[argument])
            repeated += stack[-1].size
            _require_few_repeats(repeated, length, source, "references")
        elif step.stack_before:
            start = len(stack) - len(step.stack_before)
            if pickletools.markobject in step.stack_before:
                start = marks.pop() - step.stack_before.index(pickletools.markobject)
            parts = stack[start:]
            del stack[start:]
            whole = parts.pop(0) if name in _UPDATES else _Item()
            whole.size += sum(part.size for part in parts)
            whole.depth = max([whole.depth, *(part.depth + 1 for part in parts)])
            if whole.depth > limits.MOST_NESTING:
                raise too_deep(source)
            stack += [whole] * len(step.stack_after)
        elif step.stack_after:
            stack.append(_Item(1 + len(argument) if isinstance(argument, Sized) else 1))
        yield
