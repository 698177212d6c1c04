"""A trained summariser."""

import contextlib
import dataclasses
import functools
import itertools
import json
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.base import PAD, Methods, Params
from ptrjax.corpus import Corpus, Pair, Vocabulary, bleu_scores, load_corpus
from ptrjax.corpus.overlap import EDITIONS, TrainHashes, trained_on
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.sources import documented_methods
from ptrjax.corpus.splits import check_split, code_hashes
from ptrjax.corpus.words import joined, without_markers
from ptrjax.devices.sharding import sharded_map
from ptrjax.formats.text import PathLike, skipped
from ptrjax.nets import SummaryNet
from ptrjax.recipes.summarization import SummaryRecipe
from ptrjax.runs.base import Trained
from ptrjax.runs.hashes import are_new, hashes_from_text, hashes_to_text
from ptrjax.summarization.algorithm import losses
from ptrjax.tasks import Summarize
from ptrjax.training.base import means

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDEST_BEAM = 256
_MOST_TESTED = 2000  # methods, at the end of training


@dataclasses.dataclass(frozen=True, eq=False)
class Summary:
    """One method's summary."""

    method: str  # its id; `file:line:name` for Java source
    tokens: list[str]  # every slot, with Funcom's markers
    source: list[str]  # the words that the network read
    model: "Summarizer"
    arrays: Methods  # one row

    @property
    def words(self) -> list[str]:
        return without_markers(" ".join(self.tokens).partition("</s>")[0]).split()

    @property
    def text(self) -> str:
        return joined(self.words)

    def attention(self) -> np.ndarray:
        """[words of the text, words of the source]."""
        weights = _attention(self.model.net, self.model.params, jax.tree.map(lambda x: x[None], self.arrays))
        return np.asarray(weights)[0, : len(self.words), : len(self.source)]

    def plot(self) -> "Figure":
        from ptrjax import plots

        return plots.attention_maps([(self.method, self.source, self.words, self.attention())])

    def __repr__(self) -> str:
        return f"Summary({self.method!r}, {self.text!r})"


class Unseen(NamedTuple):
    """Methods to measure a run on."""

    pairs: list[Pair]
    left_out: int  # how many more there were, which it was trained on

    @classmethod
    def of(cls, pairs: Iterable[Pair], is_new: np.ndarray) -> "Unseen":
        return cls(list(itertools.compress(pairs, is_new)), int((~is_new).sum()))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Summarizer(Trained[Summarize, SummaryRecipe, SummaryNet]):
    """A run of `summarize`."""

    vocabulary: Vocabulary = dataclasses.field(default_factory=Vocabulary)
    test_pairs: Sequence[Pair] = ()  # its corpus's test set
    fingerprint: int = 0  # tells that corpus from others
    train_hashes: Sequence[
        TrainHashes
    ] = ()  # what it trained on; then what the runs before it did, if they read otherwise

    def write(
        self,
        pairs: Iterable[Pair],
        *,
        beam: int | None = None,
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
    ) -> list[Summary]:
        """A summary for each method: by beam search, at the recipe's width by default, or sampled from `seed`.

        `temperature`, `top_k` and `top_p` shape the sampling, as in `decoding.decode`.
        """
        if beam is not None and (beam not in range(1, WIDEST_BEAM + 1) or seed is not None):
            raise ValueError(f"beam must be from 1 to {WIDEST_BEAM}, and cannot go with a seed; got {beam}")
        if seed is None and (temperature, top_k, top_p) != (1.0, None, None):
            raise ValueError("temperature, top_k and top_p apply to sampling, so give a seed")
        pairs = list(pairs)
        methods, vocabulary = self.vocabulary.encode(pairs, self.recipe.limits())
        if not pairs:
            return []
        seeds = None if seed is None else np.random.default_rng(seed).integers(2**31, size=len(pairs), dtype=np.int32)
        beam = int(beam or self.recipe.beam) if seed is None else 1
        # A few sizes of chunk, so that a file of ten methods does not pay for a thousand.
        chunk = min(8 if len(pairs) <= 64 else 64 if jax.default_backend() == "cpu" else 1024, max(1, 4096 // beam))
        writer = _writer(
            self.net, chunk, beam, self.recipe.length_bonus, temperature=temperature, top_k=top_k, top_p=top_p
        )
        found = writer(self.params, (methods, seeds))
        return [
            Summary(
                pair.id,
                [vocabulary.words[word] for word in words.tolist()],
                [vocabulary.words[word] for word in source.tolist() if word != PAD],
                self,
                Methods(source, words, None if methods.tree is None else methods.tree[row]),
            )
            for row, (pair, words, source) in enumerate(zip(pairs, found, methods.source, strict=True))
        ]

    def held_out(self, data: PathLike | None = None, split: str = "test", *, encoding: str | None = None) -> list[Pair]:
        """The run's own test set; or a split of `data`; or, if that has no test split, all of it.

        Methods that the model was trained on are left out. `encoding` is that of `data`, if it is not UTF-8.
        """
        return self.test_set(data, split, encoding).pairs

    def evaluate(self, pairs: Iterable[Pair] | PathLike | None = None, *, beam: int | None = None) -> dict[str, float]:
        """`loss` per word, and BLEU, on pairs from `held_out` or a corpus's path; by default on the run's test set.

        Methods that the model was trained on are not scored. If there are any, `left_out` counts them.
        """
        tests = self.test_set(pairs) if pairs is None or isinstance(pairs, str | os.PathLike) else self._unseen(pairs)
        return self.score(tests, self.write(tests.pairs, beam=beam))

    def test_set(self, data: PathLike | None = None, split: str = "test", encoding: str | None = None) -> Unseen:
        """`held_out`, with a count of what it leaves out."""
        check_split(split)
        if data is None:
            if split != "test" or not self.test_pairs:
                raise ValueError(f"This run keeps no {split} set, so give the data to measure it on")
            if encoding:
                raise ValueError("encoding applies to data, and none is given")
            return self._unseen(self.test_pairs)
        corpus, rules = self._read(data, encoding)
        if corpus.fingerprint == self.fingerprint:
            rows = corpus.rows[split]
        elif split in corpus.stated or split == "test":
            rows = corpus.stated.get(split, np.arange(len(corpus.ids)))
        else:
            raise ValueError(f"{data} has no val split. Leave the split out to measure on all of it")
        trained = trained_on(self.train_hashes, data, rules, self.recipe.source_length)
        return Unseen.of(corpus.pairs(rows), are_new(corpus.hashes[rows], trained, "methods"))

    def score(self, tests: Unseen, summaries: Sequence[Summary]) -> dict[str, float]:
        if not tests.pairs:
            raise ValueError("The data has no method that is held out from training")
        loss = losses(self.net)(self.params, self.vocabulary.encode(tests.pairs, self.recipe.limits())[0])
        bleu = bleu_scores([" ".join(x.tokens) for x in summaries], [pair.summary for pair in tests.pairs])
        left_out = {"left_out": tests.left_out} if tests.left_out else {}
        return {"instances": len(tests.pairs), **left_out, **means({"loss": loss}), **bleu}

    def closing_scores(self) -> dict[str, float | str]:
        """What `eval` would give; or, for a large test set, the scores of a sample under names that say so."""
        if not self.test_pairs or not (tests := self.test_set()).pairs:
            return {}
        if len(tests.pairs) <= _MOST_TESTED:
            return {**self.score(tests, self.write(tests.pairs))}
        sample = tests.pairs[:: -(-len(tests.pairs) // _MOST_TESTED)]
        scores = {f"sample_{name}": value for name, value in self.evaluate(sample).items() if name != "instances"}
        return {
            "sample": f"{len(sample):,} of {len(tests.pairs):,} test methods; ptrjax eval scores them all",
            **scores,
        }

    def _unseen(self, pairs: Iterable[Pair]) -> Unseen:
        pairs = list(pairs)
        if lacking := [pair.id for pair in pairs if not pair.summary]:
            raise ValueError(f"Method {lacking[0]} has no summary to score against")
        repeats = np.zeros(len(pairs), bool)
        for record in self.train_hashes:
            repeats |= np.isin(code_hashes(pairs, record.length), record.hashes)
        if repeats.any():
            skipped(f"{repeats.sum():,} methods that the model was trained on")
        return Unseen.of(pairs, ~repeats)

    def _read(self, data: PathLike, encoding: str | None) -> tuple[Corpus, Reading]:
        """The run's own corpus is read as it was for training, so that it has the same splits."""

        def read(rules: Reading) -> tuple[Corpus, Reading]:
            return load_corpus(documented_methods(data, rules), self.recipe.limits(), self.vocabulary), rules

        own_rules = EDITIONS[self.train_hashes[0].edition](self.task.encoding, is_quiet=True)
        if encoding is None and own_rules != Reading(is_quiet=True):
            with contextlib.suppress(ValueError):  # what those rules cannot read is not its corpus
                if (as_trained := read(own_rules))[0].fingerprint == self.fingerprint:
                    return as_trained
        return read(Reading(encoding))

    def attachments(self) -> dict[str, str]:
        """What a run folder keeps beside the parameters."""
        tests = (json.dumps([pair.id, pair.code, pair.summary, pair.tree]) + "\n" for pair in self.test_pairs)
        own, *inherited = (
            {"edition": x.edition, "length": x.length, "seen": hashes_to_text(x.hashes)} for x in self.train_hashes
        )
        return {
            "vocabulary.json": self.vocabulary.to_json(),
            "corpus.json": json.dumps({"fingerprint": self.fingerprint, **own, "inherited": inherited}),
            "test.jsonl": "".join(tests),
        }


def from_attachments(texts: dict[str, str], recipe: SummaryRecipe) -> dict[str, Any]:
    """The fields of a `Summarizer` that `attachments` saved."""
    try:
        corpus = {"edition": 1, "length": recipe.source_length, "inherited": []} | json.loads(texts["corpus.json"])
        records = [
            TrainHashes(x["edition"], x["length"], hashes_from_text(x["seen"])) for x in (corpus, *corpus["inherited"])
        ]
        if any(record.edition not in EDITIONS for record in records):
            raise NotImplementedError("The run read its corpus by the rules of a newer ptrjax")
        return {
            "vocabulary": Vocabulary.from_json(texts["vocabulary.json"]),
            "fingerprint": corpus["fingerprint"],
            "train_hashes": records,
            "test_pairs": [Pair(*json.loads(line)) for line in texts.get("test.jsonl", "").splitlines()],
        }
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The run's vocabulary or test set is missing or damaged: {error!r}") from None


@functools.partial(jax.jit, static_argnums=0)
def _attention(net: SummaryNet, params: Params, methods: Methods) -> Any:
    return net.apply(params, methods, method="attention")


@functools.lru_cache(maxsize=16)
def _writer(net: SummaryNet, chunk_size: int, beam: int, length_bonus: float, **sampling: Any) -> Any:
    def write(params: Params, batch: tuple[Methods, Any]) -> jax.Array:
        methods, seeds = batch
        options = {"beam": beam, "length_bonus": length_bonus} if beam > 1 else {}
        key = None if seeds is None else jax.vmap(jax.random.key)(seeds)
        return decoding.write_summaries(net, params, methods, key=key, **sampling, **options).words[:, 0]

    return sharded_map(write, chunk_size)
