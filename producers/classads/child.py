"""The process that evaluates users' expressions: it answers each line of input with one line."""

import resource
import signal
import sys
from typing import Final

import classad2
import msgspec
import orjson

from condorwatch.producers.classads.messages import Decide, Match, Question, Value
from condorwatch.producers.formats.job_ads import Ad

_CPU_LIMIT_S: Final = 1.0  # for one question; a policy takes about a millisecond
_MEMORY_LIMIT: Final = 2**30  # bytes; an expression can build strings of any length


def _class_ad(ad: Ad) -> classad2.ClassAd:
    """HTCondor's parser knows an expression by the slashes being escaped."""
    text = orjson.dumps(ad).decode().replace('"/Expr(', '"\\/Expr(').replace(')/"', ')\\/"')
    return classad2.parseOne(text, classad2.ParserType.JSON)


def _value(result: object) -> Value:
    if type(result) is bool:
        return result
    return float(result) if type(result) is int or type(result) is float else None


def _decide(question: Decide) -> list[Value]:
    expression = classad2.ExprTree(question.expression)
    return [_value(_class_ad(ad).flatten(expression)) for ad in question.ads]


def _match(question: Match) -> list[Value]:
    job, slots = _class_ad(question.job), [_class_ad(slot) for slot in question.slots]
    expressions = map(classad2.ExprTree, question.expressions)
    return [_value(expression.eval(job, slot)) for expression in expressions for slot in slots]


def serve() -> None:
    decoder = msgspec.json.Decoder(Question)
    for line in sys.stdin.buffer:
        question = decoder.decode(line)
        signal.setitimer(signal.ITIMER_PROF, _CPU_LIMIT_S)  # it ends this process
        try:
            answer = _decide(question) if isinstance(question, Decide) else _match(question)
        except (classad2.ClassAdException, ValueError, TypeError, RuntimeError):
            answer = None
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] <= _MEMORY_LIMIT:
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_LIMIT, _MEMORY_LIMIT))
    serve()
