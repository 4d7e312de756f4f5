"""What a template can do while it runs: transformers's functions and filters, within limits.

A template is someone else's code. Jinja's immutable sandbox keeps it from Python's internals, and
`Run` bounds its time and memory. One call into C can't be interrupted, so two rules hold:

- An operation that can make a far longer string than it is given is judged before it runs.
- No list or dict may *weigh* more than `MAX_SIZE`, where an item counts each time that it occurs.
  Otherwise, a list that holds itself twice, forty times over, would take days to print or compare.

Each operation on strings also passes their origins on, as `pieces.py` describes.
"""

import json
import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from datetime import datetime
from functools import partial
from time import monotonic, thread_time
from typing import Any, NoReturn

from jinja2 import TemplateError, Undefined, pass_context
from jinja2.exceptions import SecurityError
from jinja2.nodes import EvalContext
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing
from markupsafe import Markup, escape

from tokkit._chat import pieces
from tokkit._chat.pieces import Field, Joined, Literal

MAX_SIZE = 1 << 26  # in characters: all that one run makes, and so about six times a conversation
MAX_SECONDS = 2.0  # of the CPU's time...
SECONDS_PER_MESSAGE = 0.002  # ...and this much more, since some real templates are quadratic
ITEM_SIZE = 16  # what an item of a list counts as
_UNTIMED_SECONDS = 0.05  # Reading the CPU's time is costly, so a short run doesn't.
_LEASED_FROM = 1 << 12
_MAX_BITS = 1 << 12
_MAX_STRIPPED = _MAX_SOUGHT_BACKWARDS = 256
_MAX_FOR_SLOW = 1 << 15  # the size of a value for an operation that is slow or quadratic

_STRIPS = frozenset(["strip", "lstrip", "rstrip"])
_SEARCHES = frozenset(["startswith", "endswith", "find", "rfind", "index", "rindex", "count"])
_ENDS = frozenset(["startswith", "endswith"])
_BACKWARDS = frozenset(["rfind", "rindex", "rpartition", "rsplit"])
_DICT_METHODS = frozenset(["get", "items", "keys", "values"])
_CONTAINERS = (list, tuple, KeysView, ValuesView, ItemsView)
# These methods and filters can repeat an argument for each character or item, or pad to a width.
_REPEATING = {"batch", "expandtabs", "indent", "slice", "sum", "translate", "urlize", "wordwrap"}
_PADDING = {"center", "ljust", "rjust", "round", "zfill"}
# All filters but these take the time of a few copies of their value, and no more.
_SLOW = {
    "pprint",
    "round",
    "striptags",
    "sum",
    "title",
    "urlencode",
    "urlize",
    "wordcount",
    "wordwrap",
}
_SLOW |= {"xmlattr", "unescape"}
_FORMATTING = {"%", "format", "format_map", "strftime_now"}
_NUMBER = re.compile(r"\d+")


Output = tuple[str, Sequence[str], list[Any]]  # a run's text, its pieces, and what it has sought


class LimitError(ValueError):
    """A template has taken too much time or memory."""


class Namespace:
    """Jinja's own takes several times as long to read, and prints all that it holds."""

    def __init__(self, /, *args: Any, **values: Any) -> None:
        for name, value in dict(*args, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            raise SecurityError(f"a namespace can't have the attribute {name!r}")
        self.__dict__[name] = value

    def __repr__(self) -> str:
        return "<Namespace>"


class _Lease:
    """Gives a long string's room back when it is freed, as in `ns.text = ns.text + turn`."""

    def __init__(self, run: "Run", size: int) -> None:
        self._run, self._size = run, size

    def __del__(self) -> None:
        self._run.room += self._size


class Run(Context):
    """One run of a template. The compiled code calls these methods, and writes to `out`."""

    def __init__(
        self, variables: dict[str, Any], marks: Mapping[int, str], now: datetime | None
    ) -> None:
        # The base class is not initialized, since that takes as long as a short template does.
        self.parent, self.marks, self.now = variables, marks, now
        self.out: list[str] = []
        self.sought: list[Any] = []  # what the template has looked for in the text of a message
        self.room, self.deadline = MAX_SIZE, monotonic() + _UNTIMED_SECONDS
        self._cpu_deadline: float | None = None

    def resolve_or_missing(self, key: str) -> Any:
        return self.parent[key] if key in self.parent else ENVIRONMENT.globals.get(key, missing)

    def spend(self, size: int = 0) -> bool:
        """Take some room, and stop the template if there is none, or if its time is up."""
        self.room -= size
        if self.room < 0:
            _too_large()
        if (now := monotonic()) > self.deadline:
            allowed = MAX_SECONDS + SECONDS_PER_MESSAGE * len(self.parent["messages"])
            self._cpu_deadline = self._cpu_deadline or thread_time() + allowed
            if thread_time() > self._cpu_deadline:
                raise LimitError(
                    f"the chat template was stopped after {allowed:.1f} seconds: it may loop for "
                    "ever. Correct it, or use another"
                )
            self.deadline = now + _UNTIMED_SECONDS
        return True

    def weigh(self, value: Any, strings: list[str] | None = None) -> int:
        """About how long the value's `repr` is. Its strings are added to `strings`."""
        size, waiting = 0, [value]
        while waiting:
            if isinstance(item := waiting.pop(), str):
                size += len(item)
                if strings is not None:
                    strings.append(item)
            elif isinstance(item, dict):
                size += 2 * ITEM_SIZE * len(item)
                waiting += item.values()
                waiting += item
            elif isinstance(item, int):
                size += item.bit_length() // 3
            elif isinstance(item, range):
                size += ITEM_SIZE * len(item)
            elif isinstance(item, _CONTAINERS):
                size += ITEM_SIZE * len(item)
                waiting += item
            if size > MAX_SIZE:
                _too_large()
        self.spend()
        return size

    def checked(self, value: Any) -> Any:
        """Take room for a new value."""
        if isinstance(value, int) and value.bit_length() > _MAX_BITS:
            _too_large()
        if isinstance(value, list | tuple | dict):
            self.weigh(value)
            self.spend(ITEM_SIZE * len(value))
        return value

    def text(self, value: Any) -> str:
        """What `{{ value }}` writes."""
        if isinstance(value, str):
            return value
        if isinstance(value, (dict, *_CONTAINERS)):
            self.spend(self.weigh(value, strings := list[str]()))
            return pieces.derived(
                str(value), strings, "a printed list or dict", kind=pieces.Printed
            )
        self.spend(ITEM_SIZE)
        text = str(value)
        return Literal(text) if isinstance(value, int) else text

    def concat(self, strings: Sequence[str]) -> str:
        try:
            size = sum(map(len, strings))
            self.spend(size + ITEM_SIZE * len(strings))
            result = pieces.joined(parts := self._flat(strings))
        except TypeError:
            _raise_for_non_strings(strings)
        if size + ITEM_SIZE * len(parts) > _LEASED_FROM and len(parts) > len(strings):
            result._lease = _Lease(self, size + ITEM_SIZE * (len(parts) - len(strings)))
        return result

    def output(self) -> Output:
        try:
            self.spend(sum(map(len, self.out)))
            text = "".join(self.out)
        except TypeError:
            _raise_for_non_strings(self.out)
        return text, self._flat(self.out), self.sought

    def _flat(self, strings: Sequence[str]) -> Sequence[str]:
        if pieces.are_flat(strings):
            return strings
        self.spend(ITEM_SIZE * sum(len(getattr(each, "_pieces", ())) for each in strings))
        return pieces.flat(strings)

    def tilde(self, *values: Any) -> str:
        return self.concat(list(map(self.text, values)))

    def operate(self, operator: str, left: Any, right: Any) -> Any:
        """`+`, `*`, `**` or `%`."""
        if isinstance(left, str) and isinstance(right, str) and operator == "+":
            if not (isinstance(left, Markup) or isinstance(right, Markup)):
                return self.concat((left, right))
            return pieces.as_markup(self.concat([*_escaped(left), *_escaped(right)]))
        if operator in ("*", "**") and (isinstance(left, int) or isinstance(right, int)):
            times, other = (right, left) if isinstance(right, int) else (left, right)
            if isinstance(other, int) and operator == "**":
                self.spend(0 if abs(other) < 2 or times < _MAX_BITS else MAX_SIZE + 1)
            elif isinstance(other, str | list | tuple):
                self.spend(max(times, 0) * self.weigh(other))
        function = ENVIRONMENT.binop_table[operator]
        if isinstance(left, str) or isinstance(right, str):
            return self._apply(operator, partial(function, left), left, (right,), {})
        return self.checked(function(left, right))

    def contains(self, item: Any, value: Any) -> bool:
        """`item in value`."""
        if type(value) is not dict:
            if monotonic() > self.deadline:
                self.spend()
            if isinstance(value, str) and type(value) is not Literal:
                self.sought.append(item)
        return item in value

    def attribute(self, value: Any, name: str) -> Any:
        if type(value) is Namespace and name in (values := value.__dict__):
            return values[name]
        return ENVIRONMENT.getattr(value, name)

    def item(self, value: Any, key: Any) -> Any:
        if type(key) is not int:
            self.weigh(key)
        return ENVIRONMENT.getitem(value, key)

    def part(self, value: Any, start: Any, stop: Any, step: Any) -> Any:
        """A slice."""
        result = value[start:stop:step]
        if not isinstance(value, str):
            self.spend(ITEM_SIZE * len(result) // 2)
            return result
        self.spend(len(result))
        if step is not None or isinstance(value, Markup):
            return self._traced(result, [value], "a slice")
        return pieces.substring(value, *slice(start, stop).indices(len(value))[:2])

    def method(self, value: Any, name: str, /, *args: Any, **options: Any) -> Any:
        if name in _STRIPS and type(value) is Field and not options:  # These two are the usual.
            return self.strip(value, name, *args)
        if name in _ENDS and type(value) is Field and monotonic() <= self.deadline:
            self.sought.append(args[0])
            return getattr(value, name)(*args, **options)
        if isinstance(value, str) and hasattr(str, name) and name[0] != "_":
            return self._string_method(value, name, *args, **options)
        if type(value) is dict and name in _DICT_METHODS:
            self.spend()
            return getattr(value, name)(*args, **options)
        return self.invoke(self.attribute(value, name), *args, **options)

    def invoke(self, function: Any, /, *args: Any, **options: Any) -> Any:
        self.spend()
        if type(function) is Macro or function is Namespace:
            return function(*args, **options)
        if type(function) is _Method:
            return self._string_method(function._string, function._name, *args, **options)
        if function is _strftime_now:
            now = self.now or datetime.now()
            return self._apply("strftime_now", now.strftime, *args, args, options)  # type: ignore
        if isinstance(getattr(function, "__self__", None), int | float):
            raise SecurityError("a chat template can't call a number's methods")
        if not ENVIRONMENT.is_safe_callable(function):
            raise SecurityError(f"{function!r} is not safely callable")
        return self.checked(function(*args, **options))

    def _string_method(self, string: str, name: str, /, *args: Any, **options: Any) -> Any:
        if args and name not in _STRIPS and type(string) not in (str, Literal):
            self.sought.append(args[0])
        if name in _BACKWARDS and self.weigh([args, options]) > _MAX_SOUGHT_BACKWARDS:
            _too_large()  # Searching from the end can take the product of the two lengths.
        if name in _SEARCHES:
            self.spend()
            return getattr(string, name)(*args, **options)
        if not isinstance(string, Markup):
            if name in _STRIPS and not options:
                return self.strip(string, name, *args)
            if name in ("split", "rsplit", "splitlines", "partition", "rpartition"):
                return self._split(string, name, args, options)
            if name == "replace" and len(args) > 1 and args[0]:
                old, new, *count = args
                return self._join(new, self._split(string, "split", (old, *count), {}))
            if name == "join" and len(args) == 1:
                return self._join(string, list(self._items(args[0])))
        if name == "encode":
            raise SecurityError("a chat template can't make bytes")
        function = getattr(string, name)
        function = _STOCK.wrap_str_format(function) or function
        return self._apply(name, function, string, args, options)

    def strip(self, string: str, method: str, characters: str | None = None) -> str:
        """`method` is "strip", "lstrip" or "rstrip". It tries each of the `characters` in turn."""
        if characters and len(characters) > _MAX_STRIPPED:
            raise SecurityError(f"`{method}` may remove at most {_MAX_STRIPPED} kinds of character")
        text: str = getattr(string, method)(characters)
        if len(text) == len(string) < _LEASED_FROM:
            return string
        self.spend(0 if len(text) == len(string) else len(text))
        return pieces.stripped(string, text, method, characters)

    def _split(self, string: str, name: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
        separator = options.get("sep", args[0] if args and name != "splitlines" else None)
        most = string.count(separator) if separator else len(string) // 16
        self.spend(len(string) + 4 * ITEM_SIZE * most * len(getattr(string, "_pieces", "1")))
        parts = getattr(string, name)(*args, **options)
        if type(string) is Joined:
            gap = len(separator) if separator and "split" in name else 0
            return type(parts)(pieces.located(string, parts, gap))
        return type(parts)([pieces.like(string, part) for part in parts])

    def _join(self, separator: str, strings: list[str]) -> str:
        if len(strings) == 1 and isinstance(strings[0], str):
            return strings[0]
        parts = [separator] * (2 * len(strings) - 1)
        parts[::2] = strings
        return self.concat(parts)

    def _items(self, value: Any) -> Any:
        """An iterator can't be weighed, and each character of a string takes far more room."""
        if isinstance(value, str):
            self.spend(4 * ITEM_SIZE * len(value))
        return self.checked(list(value)) if isinstance(value, Iterator) else value

    def filter(self, name: str, value: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
        if name == "string" or (name == "safe" and not args):
            return self.text(value) if name == "string" else pieces.as_markup(self.text(value))
        if name == "replace" and not options and not isinstance(value, Markup):
            texts = [*map(self.text, args[:2]), *(n for n in args[2:] if n is not None)]
            return self._string_method(self.text(value), name, *texts)
        if name in _ON_ITEMS or isinstance(value, Iterator):
            value = self._items(value)
        if name == "join" and len(args) < 2 and not options:
            return self._join(self.text(args[0]) if args else "", list(map(self.text, value)))

        def function(*args: Any, **options: Any) -> Any:
            return _STOCK.call_filter(name, value, args, options, self, _EVALUATION)

        return self._apply(name, function, value, args, options)

    def _apply(
        self,
        name: str,
        function: Callable[..., Any],
        value: Any,
        args: Sequence[Any],
        options: dict[str, Any],
    ) -> Any:
        """Call any other method, filter or operator, unless its result might be too large."""
        sources: list[str] = []
        size = self.weigh(value, sources)
        given = [*args, *options.values()]
        extra = self.weigh(given, None if name == "tojson" else sources) if given else 0
        widths = [abs(n) for n in given if isinstance(n, int)]
        if name in _SLOW | _FORMATTING and size + sum(widths) * (name in _SLOW) > _MAX_FOR_SLOW:
            raise LimitError(
                f"the chat template was stopped, because `{name}` got too long a value"
            )
        if name in _FORMATTING:
            size = _most_formatted(str(value), extra)
        elif name in _PADDING:
            size += sum(widths)
        elif name in _REPEATING or name in ("replace", "join", "tojson"):
            each = extra - ITEM_SIZE * len(given) + sum(widths)
            size += (_most_repeats(name, value, size) + 1) * each
        if size + extra > (self.room if name not in _ON_ITEMS else MAX_SIZE):
            _too_large()
        result = function(*args, **options)
        if not isinstance(result, str):
            return self.checked(result)
        self.spend(len(result))
        if name in _ON_ITEMS and name != "join":
            return result
        return self._traced(result, sources, name)

    def _traced(self, text: str, sources: list[str], name: str) -> str:
        result = pieces.derived(
            text, sources, name, pieces.Quoted if name == "tojson" else pieces.Whole
        )
        return pieces.as_markup(result) if isinstance(text, Markup) else result


def _escaped(string: str) -> Sequence[str]:
    parts = pieces.flat([string])
    if isinstance(string, Markup):
        return parts
    return [pieces.like(piece, str(escape(piece))) if piece else piece for piece in parts]


def _most_formatted(form: str, size: int) -> int:
    """Each placeholder may take all the arguments, and be padded to any width that is named."""
    if re.search(r"%(\([^)%]*\))?[-+ #\d.]*\*|\{[^{}:\"\s]*:[^{}\"]*\{", form):
        raise SecurityError("a chat template can't take a width from an argument")
    placeholders = form.count("%") + form.count("{")
    widths = [int(digits[:12]) for digits in _NUMBER.findall(form)] if placeholders else []
    return len(form) + placeholders * (size + 400) + sum(widths)


def _most_repeats(name: str, value: Any, size: int) -> int:
    """How often an operation may repeat its argument."""
    if name == "tojson":  # An indent is repeated for each level, on each line.
        lines, level, depth = 0, [value], 0
        while level := [
            item
            for each in level
            if isinstance(each, list | tuple | dict)
            for item in (each.values() if isinstance(each, dict) else each)
        ]:
            depth += 1
            lines += 2 * depth * len(level)
        return lines
    return len(value.splitlines()) if name == "indent" and isinstance(value, str) else size


def _too_large() -> NoReturn:
    raise LimitError(
        f"the chat template was stopped, because it made over {MAX_SIZE:,} characters for one "
        "conversation: shorten the conversation, or correct the template"
    )


def _raise_for_non_strings(strings: Sequence[Any]) -> NoReturn:
    """`{{ a + b }}` writes its operands unchecked. This raises the error that `+` would have."""
    for each in strings:
        _ = "" + each
    raise TypeError("only strings can be joined")


class _Method:
    """A string's method that a template holds as a value, so that calling it is checked too."""

    def __init__(self, string: str, name: str) -> None:
        self._string, self._name = string, name


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        return context.operate(operator, left, right)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self._held(obj, super().getattr(obj, attribute), attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self._held(obj, super().getitem(obj, argument), argument)

    def _held(self, obj: Any, found: Any, name: Any) -> Any:
        is_method = isinstance(obj, str) and callable(found) and not isinstance(found, Undefined)
        return _Method(obj, name) if is_method else found


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _strftime_now(format: str) -> NoReturn:
    raise AssertionError("`Run.invoke` stands in for this, since the time may be fixed")


def _tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own would escape `<` and sort the keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


class _Dict:
    """The real class would lead to others."""

    def __call__(self, /, *args: Any, **values: Any) -> dict[Any, Any]:
        return dict(*args, **values)

    def fromkeys(self, *args: Any) -> dict[Any, Any]:
        return dict.fromkeys(*args)


def _checked_filter(name: str) -> Callable[..., Any]:
    return pass_context(lambda run, value, /, *args, **named: run.filter(name, value, args, named))


@pass_context
def _trim(run: Any, value: Any, chars: str | None = None) -> Any:
    if type(value) is Field:
        return run.strip(value, "strip", chars)
    return run.method(run.text(value), "strip", chars)


def _checked_test(test: Any) -> Callable[..., Any]:
    return pass_context(lambda run, *args: run.weigh(args) >= 0 and test(*args))


# These filters work on the items of their value, and make no string of them, except for `join`.
_ON_ITEMS = {"batch", "dictsort", "groupby", "join", "list", "map", "max", "min", "random"}
_ON_ITEMS |= {"reject", "rejectattr", "reverse", "select", "selectattr", "slice", "sort", "unique"}
# These filters and tests take the same time for any value.
_FREE_FILTERS = {"attr", "count", "d", "default", "first", "items", "last", "length"}
_FREE_TESTS = {"boolean", "callable", "defined", "escaped", "false", "filter", "float", "integer"}
_FREE_TESTS |= {"iterable", "mapping", "none", "number", "sameas", "sequence", "string", "test"}
_FREE_TESTS |= {"true", "undefined"}

_STOCK = _Sandbox()
_STOCK.filters["tojson"] = _tojson
ENVIRONMENT = _Sandbox(trim_blocks=True, lstrip_blocks=True, optimized=False)
ENVIRONMENT.filters |= {
    name: _checked_filter(name) for name in _STOCK.filters.keys() - _FREE_FILTERS
}
ENVIRONMENT.filters["trim"] = _trim
ENVIRONMENT.tests |= {n: _checked_test(_STOCK.tests[n]) for n in _STOCK.tests.keys() - _FREE_TESTS}
del ENVIRONMENT.globals["lipsum"]
ENVIRONMENT.globals |= {"dict": _Dict(), "namespace": Namespace}
ENVIRONMENT.globals |= {"raise_exception": _raise_exception, "strftime_now": _strftime_now}
Run.environment = ENVIRONMENT
Run.eval_ctx = _EVALUATION = EvalContext(ENVIRONMENT)
