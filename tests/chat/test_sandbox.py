"""A template's expressions mean what they do in transformers, and a hostile one is stopped."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from chats import message, small_tokenizer
from hypothesis import given, settings
from hypothesis import strategies as st

TOK = small_tokenizer()
MESSAGES = [
    message("user", " A <b> é,c\n", n=[1, {"k": None}]),
    message("assistant", "<x>y</x> z "),
]

VALUES = ["messages[0].content", "messages[1]['content']", "messages[0].role", "' <a,b> '", "''"]
VALUES += [
    "messages[0].n",
    "messages[0].missing",
    "nothing",
    "messages | length",
    "eos_token",
    "[' p', 'q']",
]
UNARY = [
    *(
        "{} | trim",
        "{} | trim('<')",
        "{} | string",
        "{} | safe",
        "{} | e",
        "{} | upper",
        "{} | list",
    ),
    *("{} | tojson", "{} | tojson(indent=2)", "{} | length", "{} | join('-')", "{} | first"),
    *(
        "{} | replace('<', '&')",
        "{} | replace('', '.')",
        "{} | replace(' ', '_', 1)",
        "{} | indent(2)",
    ),
    *(
        "{} | default('d', true)",
        "{} | map('upper') | list",
        "{} | reverse | list",
        "{} | center(20)",
    ),
    *(
        "{}.strip()",
        "{}.lstrip(' <')",
        "{}.rstrip()",
        "{}.split(',')",
        "{}.split()",
        "{}.rsplit(' ', 1)",
    ),
    *(
        "{}.partition('>')",
        "{}.splitlines()",
        "{}.replace('b', 'c')",
        "{}.startswith(' ')",
        "{}.title()",
    ),
    *(
        "{}[1:]",
        "{}[:-2]",
        "{}[::-1]",
        "{}[5:2]",
        "{}[0]",
        "{}[-1]",
        "{} * 2",
        "{} is string",
        "not {}",
    ),
    *("{} is in 'abc'", "{} is mapping", "'%s!' % {}", "'{{}}!'.format({})", "','.join({})"),
]
BINARY = ["{} + {}", "{} ~ {}", "{} == {}", "{} in {}", "{} or {}", "[{}, {}]", "{} + '<' + {}"]
EXPRESSIONS = st.recursive(
    st.sampled_from(VALUES),
    lambda inner: (
        st.builds(lambda form, a: form.format(f"({a})"), st.sampled_from(UNARY), inner)
        | st.builds(
            lambda form, a, b: form.format(f"({a})", f"({b})"),
            st.sampled_from(BINARY),
            inner,
            inner,
        )
    ),
    max_leaves=5,
)
STATEMENTS = [
    "{{ @ }}",
    "{% set x %} {{ @ }} {% endset %}{{ x | trim }}{{ x.split('a') }}",
    "{% macro f(a) %}<{{ a }}>{{ caller() if caller }}{% endmacro %}"
    "{{ f(@) + 'x' }}{% call f(1) %}c{% endcall %}",
    "{% set ns = namespace(a='') %}{% for c in (@) if c != 'b' %}"
    "{% set ns.a = ns.a ~ c ~ loop.index %}{% if loop.index > 3 %}{% break %}{% endif %}"
    "{% else %}none{% endfor %}{{ ns.a }}{{ ns['a'] }}",
    "{% filter upper %}{% generation %}{{ @ }}{% set y = 1 %}{% endgeneration %}"
    "{{ y }}{% endfilter %}",
]


@given(EXPRESSIONS, st.sampled_from(STATEMENTS))
@settings(max_examples=500)
def test_expressions_mean_what_they_do_in_transformers(expression, statement):
    utilities = pytest.importorskip("transformers.utils.chat_template_utils")
    template = statement.replace("@", expression)
    try:
        [expected], _ = utilities.render_jinja_template(
            [MESSAGES], chat_template=template, eos_token="<eos>"
        )
    except Exception:
        with pytest.raises(ValueError, match="chat template"):
            TOK.render_chat(MESSAGES, chat_template=template)
    else:
        assert TOK.render_chat(MESSAGES, chat_template=template) == expected


def repeated(statement, start):
    return (
        f"{{% set ns = namespace(a={start}, b={start}) %}}"
        f"{{% for i in range(99999) %}}{statement}{{% endfor %}}"
        "{{ ns.a == ns.b }}{{ ns.a }}"
    )


BIG = "{% set big = 'a' * 10000000 %}"
SLOW = [
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "{% for a in range(99999) %}{% for b in range(99999) if false %}{% endfor %}{% endfor %}",
    "{% macro f(n) %}{% if n %}{% set _ = f(n - 1) %}{% set _ = f(n - 1) %}{% endif %}"
    "{% endmacro %}{{ f(99) }}",
    BIG + "{% if 'ab' in big %}{% endif %}" * 2000,
]
LARGE = [
    "{{ 'a' * 10**10 }}",
    "{{ [1] * 10**10 }}",
    "{{ 9 ** (9 ** 9) }}",
    "{{ 'a'.ljust(10**10) }}",
    "{{ 'a' | center(10**10) }}",
    "{{ ['a'] | map('center', 10**10) | list }}",
    "{% set f = 'a'.zfill %}{{ f(10**10) }}",
    "{{ ('a' | attr('zfill'))(10**10) }}",
    "{{ '%9999999999s' % 'a' }}",
    "{{ strftime_now('%999999999Y' * 9) }}",
    "{{ [[1]] | tojson(indent=10**10) }}",
    "{{ 'a\nb' | indent(10**10) }}",
    "{{ [1] | batch(10**10, 0) | list }}",
    "{{ [1] | slice(10**10) | list }}",
    "{{ 5 | round(-60000000) }}",
    "{{ 1.5 | round(60000000, 'ceil') }}",
    "{{ ('a' * 2000000).rfind('ab' + 'a' * 500000) }}",
    "{{ ('a' * 2000000).rsplit(sep='ab' + 'a' * 500000) }}",
    "{{ ('a' * 4000000) | wordwrap(1) }}",
    "{{ ('a ' * 8000000) | title }}",
    "{{ ([[1]] * 300000) | sum(start=[]) }}",
    "{{ ('%(' * 200000) % {} }}",
    "{{ '\t'.expandtabs(10**9) }}",
    BIG + "{{ big.replace('a', big) }}",
    BIG + "{{ big | replace('', big) }}",
    BIG + "{{ big.join(big) }}",
    BIG + "{{ big.split('a') }}",
    BIG + "{{ big | list }}",
    BIG + "{{ big.translate({97: big}) }}",
    BIG + "{{ ([big] * 999) | string }}",
    BIG + "{{ dict.fromkeys(range(9999), big) }}",
    BIG + "{% for i in range(9999) %}{{ big }}{% endfor %}",
    BIG + repeated("{% set ns.a = namespace(rest=ns.a, own=big ~ i) %}", "1"),
    repeated("{% set ns.a = ns.a + ns.a %}", "'a'"),
    repeated("{% set ns.a = ns.a ~ ns.a %}", "''"),
    repeated("{% set ns.a = ns.a * ns.a %}", "3"),
    repeated("{% set ns.a = [ns.a, ns.a] %}{% set ns.b = [ns.b, ns.b] %}", "1"),
    repeated("{% set ns.a = dict(x=ns.a, y=ns.a) %}", "1"),
    repeated("{% set ns.a = cycler(ns.a, ns.a).items %}", "1"),
    repeated("{% set ns.a = ns.a | tojson %}", "'\"'"),
    repeated("{% set ns.a %}{{ ns.a }}{{ ns.a }}{% endset %}", "'a'"),
    repeated("{% for j in range(99999) %}" + "{{ 'a' }}" * 500 + "{% endfor %}", "1"),
]
FORBIDDEN = [
    "{{ ''.__class__.__mro__ }}",
    "{{ messages[0].content._number + 1 }}",
    "{{ raise_exception.__globals__.items() }}",
    "{{ namespace.__init__.__globals__['json'] }}",
    "{{ '{0.__class__.__mro__}'.format('') }}",
    "{{ ('{0.__class__.__mro__}' | attr('format'))('') }}",
    "{{ (messages | map('string')).gi_frame.f_globals }}",
    "{{ messages.append(1) }}",
    "{{ messages[0].pop('role') }}",
    "{{ (1).to_bytes(10**10, 'big') }}",
    "{{ 'a'.encode().zfill(10**10) }}",
    "{{ self._TemplateReference__context.out.clear() }}",
    "{{ '%*s' | format(10**10, 'a') }}",
    "{{ '{:{}}'.format('a', 10**10) }}",
    "{{ '{0:{1}{1}}'.format('a', 99999) }}",
    "{{ lipsum(10**9) }}",
    "{{ range(10**10) }}",
    "{% include '/etc/passwd' %}",
    "{% import 'os' as os %}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% macro f() %}{{ f(varargs, varargs) }}{% endmacro %}",
    "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
    "{{ 1 }}" * 99999,
]

_UNDER_A_CAP = """
import json, sys
from capped import cap
from chats import message, small_tokenizer
from tokkit._chat import sandbox

sandbox.MAX_SECONDS = 0.3
tok, errors = small_tokenizer(), []
for template in json.load(sys.stdin):
    with cap(400, seconds=4):
        try:
            text = tok.render_chat([message("user", "Hi")], chat_template=template)
            errors.append("gave " + text[:40])
        except ValueError as error:
            errors.append(str(error))
    print(errors[-1], file=sys.stderr)
print(json.dumps(errors))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
@pytest.mark.parametrize(
    ("templates", "words"),
    [(SLOW, "was stopped"), (LARGE, "was stopped"), (FORBIDDEN, "chat template")],
    ids=["slow", "large", "forbidden"],
)
def test_a_hostile_template_is_stopped_under_a_cap(templates, words):
    command, folder = [sys.executable, "-c", _UNDER_A_CAP], Path(__file__).parents[1]
    done = subprocess.run(
        command, input=json.dumps(templates), capture_output=True, text=True, cwd=folder
    )
    assert done.returncode == 0, (
        templates[done.stderr.count("\n") % len(templates)][:200],
        done.stderr[-300:],
    )
    errors = dict(zip(templates, json.loads(done.stdout), strict=True))
    assert {t[:200]: e for t, e in errors.items() if words not in e or "MemoryError" in e} == {}


def test_a_long_conversation_may_be_gathered_in_one_string():
    template = (
        "{% set ns = namespace(text='') %}"
        "{% for m in messages %}{% set ns.text = ns.text + m.content + '\n' %}{% endfor %}"
        "{{ ns.text }}"
    )
    assert (
        len(TOK.render_chat([message("user", "a" * 999)] * 1000, chat_template=template)) == 10**6
    )
