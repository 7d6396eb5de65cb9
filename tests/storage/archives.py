"""Editing model files, to simulate damage and other releases."""

import json
import zipfile


def edit_archive(source, target, member, edit):
    """Copy the archive, calling ``edit`` on every JSON object in ``member``."""

    def apply_edit(node):
        edit(node)
        return node

    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == member:
                content = json.dumps(json.loads(content, object_hook=apply_edit))
            new.writestr(name, content)
    return target


def rename_attribute(old, new):
    def edit(node):
        if old in node:
            renamed = {new if key == old else key: value for key, value in node.items()}
            node.clear()
            node.update(renamed)

    return edit


def set_scikit_learn_version(version, further_edit=lambda node: None):
    def edit(node):
        if "_sklearn_version" in node:
            stored = node["_sklearn_version"]
            node["_sklearn_version"] = stored | {"content": json.dumps(version), "__id__": None}
        further_edit(node)

    return edit
