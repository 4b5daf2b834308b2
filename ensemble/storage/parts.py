"""Take objects apart into names and numbers, and put them together again.

Our own classes are kept by their attributes, scikit-learn's fitted ones as plain
models where there is one, its unfitted ones by their settings, and the rest by skops.
"""

import importlib
import inspect
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

from ensemble.data.encoding import TableEncoder
from ensemble.data.text import TextFeatures
from ensemble.pool.members import BaggedMember, Renumbered
from ensemble.pool.mixed import KernelMachine
from ensemble.pool.plain.base import Plain
from ensemble.pool.plain.conversion import CONVERSIONS, OWN_PARTS, converted
from ensemble.pool.sized import Boosting, Neighbours, Network
from ensemble.storage.foreign import Foreign, dump_foreign, load_foreign
from ensemble.threads import hide_warnings
from ensemble.unloaded import Unloaded

_OWN = (TableEncoder, TextFeatures, BaggedMember, Renumbered, KernelMachine)
_PLAIN = [plain for plain, _ in (CONVERSIONS | OWN_PARTS).values()]
CLASSES = {c.__name__: c for c in (*_OWN, Boosting, Neighbours, Network, *_PLAIN)}
# scikit-learn 1.10 replaces a logistic regression's C by its inverse.
_INVERSES = {"C": "alpha", "alpha": "C"}


@dataclass(frozen=True, eq=False)
class Part:
    """An object: the name of its class, its arguments, and its fitted attributes."""

    kind: str
    settings: dict[str, Any]
    fitted: dict[str, Any] = field(default_factory=dict)


class Record:
    """An object that was read but not built, of a class with its own class's name.

    `foreign` gives it as skops wrote it.
    """

    __slots__ = ("__dict__", "foreign")
    foreign: Callable[[], Foreign]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


def take_apart(value: Any, done: dict[int, Any], place: str = "") -> Any:
    """`value` with a `Part` or a `Foreign` for each object; shared ones stay shared."""
    if isinstance(value, pd.Index):  # of columns, which a list names as well
        return value.tolist()
    if _is_data(value):
        return value
    if _is_container(value):
        return _mapped(lambda entry: take_apart(entry, done), value)
    if isinstance(value, Unloaded):
        if value.saved is None:
            raise ValueError(value.reason)
        return value.saved
    if id(value) not in done:
        done[id(value)] = (
            _part(value, done, place),
            value,
        )  # alive, so its id is its own
    return done[id(value)][0]


def _part(value: Any, done: dict[int, Any], place: str) -> Part | Foreign | None:
    def apart(values: dict[str, Any]) -> dict[str, Any]:
        return {name: take_apart(v, done, name) for name, v in values.items()}

    kind, state = type(value), getattr(value, "__dict__", {})
    name = kind.__name__
    if name in CLASSES and kind.__module__ == CLASSES[name].__module__:
        if isinstance(value, Plain):
            return Part(name, apart({f.name: state[f.name] for f in fields(value)}))
        public = {k: v for k, v in state.items() if not k.startswith("_")}
        fitted = {k: public.pop(k) for k in list(public) if k.endswith("_")}
        return Part(name, apart(public), apart(fitted))

    public_name = f"{kind.__module__.partition('._')[0]}.{name}"
    if (built_by := _scikit_learn_class(public_name)) is not None:
        if not any(k.endswith("_") or re.match("_(?!sklearn_v)", k) for k in state):
            if place in OWN_PARTS:  # it was not needed
                return None
            return Part(public_name, apart(_settings(value, built_by)))
        if conversion := converted(value, place):
            unfitted = Part(public_name, apart(_settings(value, built_by)))
            plain, numbers = conversion
            part = Part(plain.__name__, apart(numbers) | {"unfitted": unfitted})
            if isinstance(value, Record) or _answers_alike(part, value):
                return part
    return value.foreign() if isinstance(value, Record) else dump_foreign(value)


def _settings(value: Any, kind: type) -> dict[str, Any]:
    """The arguments that were chosen; the defaults change from version to version."""
    defaults, state = _defaults(kind), vars(value)
    chosen = {
        name: state[name]
        for name, default in defaults.items()
        if name in state
        and not (type(state[name]) is type(default) and state[name] == default)
    }
    if isinstance(value, Record):  # it may have arguments that this version lacks
        known = vars(kind(**{k: state.get(k, v) for k, v in defaults.items()}))
        for name in state.keys() - known.keys():
            is_set = state[name] is not None or name == "penalty"
            if is_set and name == name.strip("_"):
                chosen[name] = state[name]
    return chosen


def _answers_alike(part: Part, model: Any) -> bool:
    """A later scikit-learn may give its attributes other meanings."""
    rows = np.random.default_rng(0).normal(size=(3, model.n_features_in_))
    try:
        plain = Assembly(trust=True).build(part)
        if (method := _answering(plain)) is None:
            return True
        with hide_warnings():
            ours, theirs = (getattr(m, method)(rows) for m in (plain, model))
        return np.allclose(ours, theirs, atol=1e-6)
    except Exception:  # skops then keeps it as it is
        return False


def _answering(plain: Any) -> str | None:
    methods = ("predict_proba", "decision_function", "predict")
    return next((method for method in methods if hasattr(plain, method)), None)


@dataclass(frozen=True)
class Assembly:
    """Builds what `take_apart` gave, running only the foreign code that is trusted."""

    trust: bool | Collection[str] = False
    built: dict[Any, Any] = field(default_factory=dict)

    def build(self, value: Any) -> Any:
        """The value with its objects; raises if one cannot be built."""
        if not isinstance(value, Part | Foreign):
            return _mapped(self.build, value)
        if value not in self.built:
            if isinstance(value, Part):
                self.built[value] = self._object(value)
            else:
                self.built[value] = load_foreign(value, self.trust)
        return self.built[value]

    def attempt(self, value: Any, name: str) -> Any:
        """The same for a setting, with `Unloaded` for what cannot be built."""
        if not isinstance(value, Part | Foreign):
            return _mapped(lambda entry: self.attempt(entry, name), value)
        try:
            made = self.build(value)
            if any(foreign_in(value)):
                repr(made)  # one of another version may lack arguments
        except Exception as error:  # anything that a class's own code raises
            return Unloaded(f"The saved {name} did not load: {error}", value)
        return made

    def _object(self, part: Part) -> Any:
        kind = CLASSES.get(part.kind) or _scikit_learn_class(part.kind)
        if kind is None:
            raise ValueError(f"there is no {part.kind} here.")
        settings = {
            name: self.attempt(v, "model") if name == "unfitted" else self.build(v)
            for name, v in part.settings.items()
        }
        for name in settings.keys() - _defaults(kind).keys():
            if kind.__name__ != "LogisticRegression" or name not in _INVERSES:
                raise ValueError(
                    f"the {kind.__name__} of scikit-learn {sklearn.__version__} takes "
                    f"no {name}={settings[name]!r}."
                )
            value = settings.pop(name)
            settings[_INVERSES[name]] = 1 / value if value else np.inf
        made = kind(**settings)
        for name, value in part.fitted.items():
            if part.kind not in CLASSES or not re.fullmatch(r"[a-z]\w*_", name):
                raise ValueError(f"{name!r} is no fitted attribute.")
            setattr(made, name, self.build(value))
        if isinstance(made, Plain) and (method := _answering(made)):
            # NumPy checks the indices and shapes that one row meets.
            with hide_warnings():
                answer = getattr(made, method)(np.zeros((1, made.n_features_in_)))
            if method == "predict_proba" and answer.shape != (1, len(made.classes_)):
                raise ValueError("a model has the wrong number of classes.")
        return made


def foreign_in(value: Any) -> Iterator[Foreign]:
    """Yield what skops keeps of a value that was taken apart, and prediction needs."""
    if isinstance(value, Foreign):
        yield value
    elif isinstance(value, Part):
        yield from foreign_in([value.settings | {"unfitted": None}, value.fitted])
    elif _is_container(value):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from foreign_in(entry)


@cache
def _scikit_learn_class(name: str) -> type | None:
    """The estimator or splitter of that public name, whose constructor only stores."""
    found = re.fullmatch(r"(sklearn\.(\w+)(?:\.text)?)\.([A-Z]\w*)", name)
    if not found or found[2] not in sklearn.__all__:
        return None
    try:
        kind = getattr(importlib.import_module(found[1]), found[3])
    except (ImportError, AttributeError):
        return None
    bases = (BaseEstimator, BaseCrossValidator)
    return kind if isinstance(kind, type) and issubclass(kind, bases) else None


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {k: p.default for k, p in inspect.signature(kind).parameters.items()}


def _is_data(value: Any) -> bool:
    if type(value) is np.ndarray:
        return value.dtype != object or all(map(_is_data, value.flat))
    scalar = str | int | float | np.bool_ | np.integer | np.floating | None
    return isinstance(value, scalar) or sparse.issparse(value)


def _is_container(value: Any) -> bool:
    is_dict = type(value) is dict and all(map(_is_data, value))
    return is_dict or type(value) in (list, tuple)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """A container with the function applied to its entries; anything else as it is."""
    if type(value) is dict:
        return {key: function(entry) for key, entry in value.items()}
    return type(value)(map(function, value)) if type(value) in (list, tuple) else value
