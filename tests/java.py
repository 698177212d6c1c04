"""A made-up Java project, in which a method's name gives its summary and no name is used twice."""

import numpy as np

TEMPLATES = (
    "/** Returns the {word} of this thing. More. */ int get{Word}() {{ return count; }}",
    "/** Sets the {word} to a value. */ void set{Word}(int value) {{ count = value; }}",
)


def write_project(folder, num_packages=20, num_methods=30):
    random = np.random.default_rng(0)
    for package in range(num_packages):
        words = ["".join(random.choice(list("bcdfgklmnprst"), 7)) for _ in range(num_methods)]
        methods = [TEMPLATES[i % 2].format(word=word, Word=word.title()) for i, word in enumerate(words)]
        (folder / f"p{package}").mkdir(parents=True)
        (folder / f"p{package}" / "A.java").write_text("\n".join([f"package p{package}; class A {{", *methods, "}"]))
    return folder
