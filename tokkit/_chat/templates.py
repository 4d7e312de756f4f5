"""Compiles a chat template into a Python function that writes a list of pieces.

Jinja parses the template and generates the code, so its scopes and its errors are Jinja's own.
`_Generator` changes that code in three ways:

- Strings are `Literal`s, and each outermost loop writes marks. See `pieces.py`.
- Whatever can take time or memory goes through the `Run`. See `sandbox.py`.
- The usual look-ups, such as `message.role` and `loop.last`, skip the sandbox's slow checks where
  the type of the value shows that they are safe.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from time import monotonic
from typing import Any

from jinja2 import TemplateError, TemplateSyntaxError, Undefined, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.ext import Extension
from jinja2.parser import Parser

from tokkit._chat import pieces, sandbox
from tokkit._chat.sandbox import ENVIRONMENT, LimitError, Output, Run
from tokkit._runtime.escaping import printable

MAX_TEMPLATE_LENGTH = 1 << 18  # The longest that we know has 20,000 characters.
_LOOP_ATTRIBUTES = {"first", "index", "index0", "last", "length", "nextitem", "previtem"}
_WRITING = (nodes.Output, nodes.CallBlock, nodes.FilterBlock)
_REFUSED: dict[type[nodes.Node], str] = {
    nodes.Block: "block",
    nodes.EvalContextModifier: "autoescape",
    nodes.Extends: "extends",
    nodes.FromImport: "import",
    nodes.Import: "import",
    nodes.Include: "include",
}


class ChatTemplate:
    """A compiled template. Threads may share it."""

    def __init__(self, source: str) -> None:
        if len(source) > MAX_TEMPLATE_LENGTH:
            raise ValueError(f"a chat template may have at most {MAX_TEMPLATE_LENGTH:,} characters")
        try:
            tree = ENVIRONMENT.parse(source)
            self.names = {name.name for name in tree.find_all(nodes.Name)}
            self.strings = {_string_of(node) or "" for node in tree.find_all(nodes.Const)}
            self.tags = tuple(sorted(set(_tags(tree)), key=lambda s: (-len(s), s)))
            self._root = _compiled(tree)
        except TemplateSyntaxError as error:
            raise ValueError(
                f"the chat template has an error in line {error.lineno}: {printable(str(error))}"
            ) from None
        except (RecursionError, SyntaxError, MemoryError) as error:
            raise ValueError(f"the chat template can't be compiled: {error}") from None

    def run(
        self, variables: dict[str, Any], marks: Mapping[int, str], now: datetime | None = None
    ) -> Output:
        """`marks` has an `EmptyMessage` for the `id` of such messages."""
        run = Run(variables, marks, now)
        try:
            next(self._root(run), None)
            return run.output()
        except LimitError:
            raise
        except Exception as error:
            cause = (
                str(error) if type(error) is TemplateError else f"{type(error).__name__}: {error}"
            )
            cause = re.sub(r"tokkit\._chat\.pieces\.\w+", "str", cause[:400])
            raise ValueError(
                f"the chat template refuses these messages ({printable(cause)})"
            ) from error


compiled = lru_cache(maxsize=16)(ChatTemplate)


def _tags(tree: nodes.Template) -> Iterator[str]:
    """What the template may look for in a message's text, such as `</think>`, but not keys."""
    found: list[nodes.Node] = []
    for comparison in tree.find_all(nodes.Compare):
        found += [comparison.expr, *(operand.expr for operand in comparison.ops)]
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and "strip" not in call.node.attr:
            found += call.args[:1]
    found += (f.args[0] for f in tree.find_all(nodes.Filter) if f.name == "replace" and f.args)
    for text in map(_string_of, found):
        if text and text.strip() and not text.isidentifier():
            yield text


def _string_of(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.TemplateData):
        return node.data
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None


def _compiled(tree: nodes.Template) -> Callable[[Run], Iterator[None]]:
    for node in tree.find_all(tuple(_REFUSED)):
        name = next(name for kind, name in _REFUSED.items() if isinstance(node, kind))
        raise TemplateSyntaxError(f"tokkit doesn't run the tag {name!r}", node.lineno)
    generator = _Generator(tree)
    generator.visit(tree)
    names = {"environment": ENVIRONMENT, **generator.constants}
    exec(compile(generator.stream.getvalue(), "<chat template>", "exec"), names)  # type: ignore
    names["Namespace"] = sandbox.Namespace
    return names["root"]  # type: ignore[return-value]


class _GenerationTag(Extension):
    """transformers makes its masks from `{% generation %}`. To us, it is only a scope."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


ENVIRONMENT.add_extension("jinja2.ext.loopcontrols")
ENVIRONMENT.add_extension(_GenerationTag)


class _Generator(CodeGenerator):
    """In the code, `context` is the `Run`."""

    def __init__(self, tree: nodes.Template) -> None:
        super().__init__(ENVIRONMENT, None, None, optimized=False)
        self.constants: dict[str, object] = {"clock": monotonic}
        filters = {each.name for each in tree.find_all(nodes.Filter)}
        filters |= {each.value for each in tree.find_all(nodes.Const)}  # as in `map("safe")`
        self._has_markup = not filters.isdisjoint(["e", "escape", "forceescape", "safe"])
        self._loops: list[nodes.For] = []  # those around the current node

    def _constant(self, value: object) -> str:
        self.constants[name := f"constant_{len(self.constants)}"] = value
        return name

    def _write(self, frame: Frame, *code: str | nodes.Node | None) -> None:
        for each in code:
            if isinstance(each, nodes.Node):
                self.visit(each, frame)
            else:
                self.write(str(each))

    # Output

    def write_commons(self) -> None:
        super().write_commons()
        self.writeline("concat, out = context.concat, context.out")

    def start_write(self, frame: Frame, node: nodes.Node | None = None) -> None:
        self.writeline(f"{frame.buffer or 'out'}.append(", node)

    def end_write(self, frame: Frame) -> None:
        self.write(")")

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        self.writeline(f"{frame.buffer or 'out'}.extend((", node)
        for child in node.nodes:
            if operands := self._joined_strings(child):
                self._write(frame, *(each for operand in operands for each in (operand, ", ")))
            else:
                value = self.temporary_identifier()
                self._write(frame, f"{value} if isinstance({value} := ", child, ", str) ")
                self.write(f"else context.text({value}), ")
        self.write("))")

    def _joined_strings(self, node: nodes.Node) -> list[nodes.Node]:
        """The operands of `a + b + c`, if they must be strings. There is no need to join them."""
        operands: list[nodes.Node] = []
        while isinstance(node, nodes.Add) and not self._has_markup:
            operands.append(node.right)
            node = node.left
        operands.append(node)
        return operands[::-1] if any(_string_of(each) is not None for each in operands) else []

    def pop_assign_tracking(self, frame: Frame) -> None:
        """No other template reads this one's variables, so they are not exported."""
        self._assign_stack.pop()

    def visit_Macro(self, node: nodes.Macro, frame: Frame) -> None:
        around, self._loops = self._loops, []
        toplevel, frame.toplevel = frame.toplevel, False
        super().visit_Macro(node, frame)
        self._loops, frame.toplevel = around, toplevel

    def macro_body(self, node: nodes.Macro | nodes.CallBlock, frame: Frame) -> Any:
        parameters = {argument.name for argument in node.args}
        for name in node.find_all(nodes.Name):
            if name.name in {"varargs", "kwargs"} - parameters:  # These would not be weighed.
                self.fail(f"tokkit doesn't run a macro with {name.name}", name.lineno)
        return super().macro_body(node, frame)

    # Loops

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        has_marks = not self._loops and node.find(_WRITING) is not None  # type: ignore[arg-type]
        if node.test:
            node.test = nodes.And(nodes.ExtensionAttribute("", "spend"), node.test)
        if has_marks:
            self.simple_write(self._constant(pieces.LOOP_START), frame)
        self._loops.append(node)
        super().visit_For(node, frame)
        self._loops.pop()
        if has_marks:
            self.simple_write(self._constant(pieces.LOOP_END), frame)

    def visit_ExtensionAttribute(self, node: nodes.ExtensionAttribute, frame: Frame) -> None:
        self.write("context.spend()")

    def blockvisit(self, body: Iterable[nodes.Node], frame: Frame) -> None:
        if self._loops and body is (loop := self._loops[-1]).body:
            # Each piece that a pass may write counts as a character, even if it is empty.
            written = sum(len(self._joined_strings(child) or "1") for child in _written(loop))
            self.writeline(f"context.room -= {written}")
            self.writeline("if context.room < 0 or clock() > context.deadline: context.spend()")
            if len(self._loops) == 1 and loop.find(_WRITING):  # type: ignore[arg-type]
                mark = self._constant(pieces.PASS_START)
                if isinstance(loop.target, nodes.Name):
                    item = frame.symbols.ref(loop.target.name)
                    mark = f"context.marks.get(id({item}), {mark}) if context.marks else {mark}"
                self.simple_write(mark, frame)
        super().blockvisit(body, frame)

    # Expressions

    def visit_Const(self, node: nodes.Const, frame: Frame) -> None:
        if isinstance(node.value, str):
            self.write(self._constant(pieces.Literal(node.value)))
        else:
            super().visit_Const(node, frame)

    def visit_TemplateData(self, node: nodes.TemplateData, frame: Frame) -> None:
        self.write(self._constant(pieces.Literal(node.data)))

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self._write(frame, "context.tilde(", *(x for n in node.nodes for x in (n, ", ")), ")")

    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        if isinstance(node.right, nodes.Const) and isinstance(node.right.value, int):
            self._write(frame, "(", node.left, " + ", node.right, ")")
        else:
            super().visit_Add(node, frame)

    def visit_Compare(self, node: nodes.Compare, frame: Frame) -> None:
        """Comparing with a constant is quick, but searching a long text for one is not."""
        if len(node.ops) == 1 and (only := node.ops[0]).op in ("in", "notin"):
            start = "(not " if only.op == "notin" else "("
            self._write(frame, start, "context.contains(", node.expr, ", ", only.expr, "))")
            return
        is_quick = all(
            isinstance(operand.expr, nodes.Const) and operand.op not in ("in", "notin")
            for operand in node.ops
        )
        self.write("(" if is_quick else "((clock() <= context.deadline or context.spend()) and ")
        super().visit_Compare(node, frame)
        self.write(")")

    def _visit_container(self, node: nodes.List | nodes.Tuple | nodes.Dict, frame: Frame) -> None:
        is_fixed = getattr(node, "ctx", "load") != "load" or not node.find(nodes.Name)
        self.write("" if is_fixed else "context.checked(")
        getattr(super(), f"visit_{type(node).__name__}")(node, frame)
        self.write("" if is_fixed else ")")

    visit_List = visit_Tuple = visit_Dict = _visit_container

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        self._look_up(node.node, node.attr, "attribute", frame)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(key := node.arg, nodes.Slice):
            bounds = key.start, ", ", key.stop, ", ", key.step
            self._write(frame, "context.part(", node.node, ", ", *bounds, ")")
        elif (name := _string_of(key)) is not None:
            self._look_up(node.node, name, "item", frame)
        else:
            self._write(frame, "context.item(", node.node, ", ", key, ")")

    def _look_up(self, node: nodes.Node, name: str, method: str, frame: Frame) -> None:
        value = self.temporary_identifier()
        if isinstance(node, nodes.Name) and node.name == "loop" and name in _LOOP_ATTRIBUTES:
            quick, kind = f"{value}.{name}", "LoopContext"
        elif not hasattr(dict, name):
            absent = self._constant(Undefined(obj={}, name=name))
            quick, kind = f"{value}.get({name!r}, {absent})", "dict"
        else:
            self._write(frame, f"context.{method}(", node, f", {name!r})")
            return
        self._write(frame, f"({quick} if type({value} := ", node, f") is {kind} else ")
        self.write(f"context.{method}({value}, {name!r}))")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        if isinstance(called := node.node, nodes.Getattr):
            self._write(frame, "context.method(", called.node, f", {called.attr!r}")
        else:
            self._write(frame, "context.invoke(", called)
        self.signature(node, frame, {"caller": "caller"} if forward_caller else None)
        self.write(")")


def _written(loop: nodes.For) -> Iterator[nodes.Node]:
    return (child for output in loop.find_all(nodes.Output) for child in output.nodes)
