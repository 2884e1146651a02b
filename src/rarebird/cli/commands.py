"""A command for each job, derived from the declarations of its options."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from rarebird.cli.run import run
from rarebird.core.errors import InputError
from rarebird.core.files import writing_stdout
from rarebird.core.flags import flags_of
from rarebird.core.options import Declared, Option, declared, read_number
from rarebird.core.params import parse_value
from rarebird.jobs.options import JobOptions
from rarebird.runner import JOBS

_JSON = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
_TYPED = (str, bool, list, tuple)


class JobCommand(TyperCommand):
    """Lets an option with a `bare` value stand alone, which Typer's options cannot.

    Values stay text, so Typer's conversion, which takes 40 ms to import Pydantic, is left out.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known = declared(JOBS[str(self.name)]).values()
        bare = {flags_of(each)[0]: each.option for each in known if each.option.bare}
        completed = [
            f"{word}={bare[word].bare}"
            if word in bare and _is_alone(bare[word], following)
            else word
            for word, following in zip(args, [*args[1:], "--"], strict=False)
        ]
        given, extra, _ = self.make_parser(ctx).parse_args(list(completed))
        given = {
            name: value
            for name, value in given.items()
            if isinstance(value, _TYPED) and value != ()
        }
        if extra or "help" in given or any(p.required and p.name not in given for p in self.params):
            # Typer prints the help, or says what is wrong.
            with writing_stdout():
                return super().parse_args(ctx, completed)
        ctx.params.update({p.name: () if p.multiple else None for p in self.params} | given)
        return []


def _is_alone(spec: Option, following: str) -> bool:
    """An option that takes only numbers may stand before a file's name."""
    only_numbers = spec.between is not None and not spec.choices
    return following.startswith("--") or (only_numbers and isinstance(read_number(following), str))


def command_for(kind: type[JobOptions[Any]]) -> Callable[..., None]:
    """Return a function whose signature tells Typer of the job's arguments and options."""
    known = declared(kind)

    def command(as_json: bool, **given: Any) -> None:
        arguments = [(list if a.many else str)(given.pop(a.name)) for a in kind.arguments]
        for name, value in given.items():
            if known[name].option.kind == "settings":
                given[name] = _settings(value or [])
            elif known[name].option.many:
                # Typer wants a sequence for a repeatable option, even for one that was left out.
                given[name] = value or None
        run(kind(**given), arguments, as_json=bool(as_json))

    parameters = [
        _parameter(name, list[str] if many else str, typer.Argument(metavar=metavar, help=help))
        for name, metavar, help, many in kind.arguments
    ]
    parameters += map(_option, known.values())
    parameters.append(Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=_JSON))
    command.__doc__ = kind.__doc__
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(command)["__signature__"] = Signature(parameters)
    return command


def _option(each: Declared) -> Parameter:
    """Values stay text, and None if not given: the declaration reads them and has the defaults."""
    spec = each.option
    repeats = spec.many or spec.kind == "settings"
    info = typer.Option(
        *flags_of(each),
        metavar=spec.metavar or None,
        help=each.description + " Repeatable." * repeats,
        show_default=False,
    )
    kind = bool if each.is_switch else list[str] if repeats else str
    if each.is_required:
        return _parameter(each.name, kind, info)
    return _parameter(each.name, kind | None, info).replace(default=None)


def _parameter(name: str, kind: Any, info: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[kind, info])


def _settings(pairs: list[str]) -> dict[str, Any]:
    params = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f'--set takes PARAMETER=VALUE, not "{pair}".')
        params[name.strip().replace("-", "_")] = parse_value(text.strip())
    return params
