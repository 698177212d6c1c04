"""Puts shuffled sentences back in order. The text is the docstrings of Python's standard library.

`python sentence_order.py` trains on most modules, and is tested on the others.
"""

import ast
import collections
import itertools
import math
import re
import sysconfig
import zlib
from pathlib import Path

import numpy as np

import ptrjax

FEWEST, MOST = 3, 6  # sentences in a text
LONGEST = 32  # words that are kept of a sentence
UNKNOWN = 0


def sentences_of(docstring):
    """Each is a tuple of lower-case words and signs. Code, tables and headings are left out."""
    paragraphs = (" ".join(x.split()) for x in docstring.split("\n\n") if not re.search(r">>>|--|^\s", x, re.MULTILINE))
    sentences = (x for paragraph in paragraphs for x in re.split(r"(?<=\.) (?=[A-Z])", paragraph))
    words = (tuple(re.findall(r"\w+|\S", x.lower())[:LONGEST]) for x in sentences if re.fullmatch(r"[A-Z].* .*\.", x))
    return tuple(dict.fromkeys(words))[:MOST]


def read_texts(folder):
    """The texts to train on, and those to test on: of other modules, and with no sentence in common with the first."""
    training, test = {}, {}
    for path in sorted(folder.rglob("*.py")):
        parts = path.relative_to(folder).parts
        if not {"site-packages", "dist-packages", "test", "tests", "idle_test"} & set(parts):
            nodes = ast.walk(ast.parse(path.read_bytes()))
            kinds = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
            texts = (sentences_of(ast.get_docstring(x) or "") for x in nodes if isinstance(x, kinds))
            side = test if zlib.crc32(parts[0].encode()) % 5 == 0 else training
            side |= dict.fromkeys(x for x in texts if len(x) >= FEWEST)
    seen = set(itertools.chain(*training))
    return list(training), [text for text in test if seen.isdisjoint(text)]


def shuffled(text, ids, random):
    """An example: the sentences' word ids in a random order, and the indices that restore the text."""
    order = random.permutation(len(text))
    return {"item_tokens": [[ids.get(word, UNKNOWN) for word in text[i]] for i in order], "output": order.argsort()}


def main(folder, **settings):
    training, test = read_texts(folder)
    counts = collections.Counter(word for text in training for word in set(itertools.chain(*text)))
    ids = {word: number for number, word in enumerate(sorted(x for x in counts if counts[x] >= 10), 1)}
    random = np.random.default_rng(0)
    training, test = ([shuffled(text, ids, random) for text in texts] for texts in (training, test))

    task = ptrjax.tasks.Labelled(positions=False, vocabulary_size=len(ids) + 1, max_item_tokens=LONGEST)
    found = ptrjax.train(task, data=training, **settings).evaluate(test)

    sizes = [len(example["output"]) for example in test]
    lucky = np.mean([1 / math.factorial(x) for x in sizes])
    print(f"{len(training)} texts to learn from, {len(test)} to test on, {len(ids)} words")
    print(f"sentences in their place: {found['accuracy']:.1%}, by chance {len(sizes) / sum(sizes):.1%}")
    print(f"whole texts in order: {found['exact_fraction']:.1%}, by chance {lucky:.1%}")


if __name__ == "__main__":
    main(Path(sysconfig.get_path("stdlib")), steps=300)
