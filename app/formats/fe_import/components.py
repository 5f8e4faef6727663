"""The components of a converted model: the source's own members and links, and in a mesh of shells its groups."""

from collections import defaultdict

from pydantic import TypeAdapter

from app.formats.documents import Name, fields_of
from app.formats.fe_import.model import Model, free_name
from app.formats.structure import MAX_COMPONENTS, Structure
from app.formats.structure_model import Component

Element = tuple[str, str]  # A field of the structure file, and a name in it.
_NAMES = TypeAdapter(dict[Name, Component])


def with_components(structure: Structure, model: Model) -> Structure:
    """List the components, unless they are those that the structure has by default."""
    default = {name: _elements(component) for name, component in structure.all_components().items()}
    components = _of_mesh(model, default) if model.shells else _of_frame(model)
    if components == default and not model.beams.keys() & model.springs:
        return structure
    if len(components) > MAX_COMPONENTS:
        model.note(f"{len(components)} members is past the limit of {MAX_COMPONENTS} components: group them")
        return structure
    with fields_of(model.source):
        listed = _NAMES.validate_python({name: _component(elements) for name, elements in components.items()})
    return structure.model_copy(update={"components": listed})


def _elements(component: Component) -> list[Element]:
    return [(kind, name) for kind in ("members", "shells", "springs") for name in getattr(component, kind)]


def _component(elements: list[Element]) -> Component:
    fields = defaultdict(list)
    for kind, name in elements:
        fields[kind].append(name)
    return Component.model_validate(fields)


def _of_frame(model: Model) -> dict[str, list[Element]]:
    components: dict[str, list[Element]] = defaultdict(list)
    for name, beam in model.beams.items():
        components[beam.component or name].append(("members", name))
    members = set(components)
    for name, spring in model.springs.items():
        if spring.component:
            components[spring.component + " (spring)" * (spring.component in members)].append(("springs", name))
    return components


def _of_mesh(model: Model, pieces: dict[str, list[Element]]) -> dict[str, list[Element]]:
    """An element is in the smallest group that has it. The rest are in the mesh's own pieces, or in their links."""
    whole = {name: own for name, own in pieces.items() if own[0][0] != "springs"}
    links = {name: own for name, own in _of_frame(model).items() if own[0][0] == "springs"}
    groups = sorted(_groups(model).items(), key=lambda group: len(group[1]))
    components: dict[str, list[Element]] = {}
    taken: set[Element] = set()
    for name, elements in (*groups, *whole.items(), *links.items()):
        if own := [element for element in elements if element not in taken]:
            components[free_name(name, components)] = own
            taken.update(own)
    return components


def _groups(model: Model) -> dict[str, list[Element]]:
    """A group of most of the model is a selection, not a part of it."""
    named: dict[Element, list[Element]] = defaultdict(list)
    for name, beam in model.beams.items():
        named["members", beam.component or name].append(("members", name))
    for name, spring in model.springs.items():
        named["springs", spring.component].append(("springs", name))
    named |= {("shells", name): [("shells", name)] for name in model.shells}
    groups = {
        name: [element for entry in dict.fromkeys(listed) for element in named.get(entry, ())]
        for name, listed in model.groups.items()
    }
    return {name: own for name, own in groups.items() if 2 * len(own) <= len(model.beams) + len(model.shells)}
