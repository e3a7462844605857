import importlib
import inspect
import pkgutil

from footfall_env_core import terms


def test_every_public_term_has_a_docstring():
    names = [f"{terms.__name__}.{found.name}" for found in pkgutil.iter_modules(terms.__path__)]
    public = {
        f"{module}.{name}": function
        for module in names
        for name, function in vars(importlib.import_module(module)).items()
        if inspect.isfunction(function) and function.__module__ == module and name[0] != "_"
    }
    assert "footfall_env_core.terms.costs.tilt" in public
    assert [name for name, function in public.items() if not function.__doc__] == []
