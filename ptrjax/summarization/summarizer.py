"""A trained summariser."""

import contextlib
import dataclasses
import functools
import json
import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.base import PAD, Methods, Params
from ptrjax.corpus import Corpus, Pair, Vocabulary, load_corpus
from ptrjax.corpus.metrics import METRICS
from ptrjax.corpus.overlap import EDITIONS, TrainHashes, trained_on
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.scoring import Groups, Unseen, group_methods, score_summaries
from ptrjax.corpus.sources import documented_methods
from ptrjax.corpus.splits import check_split, code_hashes
from ptrjax.devices.sharding import sharded_map
from ptrjax.formats.text import PathLike, skipped
from ptrjax.nets import SummaryNet
from ptrjax.recipes.summarization import SummaryRecipe
from ptrjax.runs.base import Trained
from ptrjax.runs.hashes import are_new, hashes_from_text, hashes_to_text
from ptrjax.summarization.algorithm import losses
from ptrjax.summarization.evaluation import Neighbours, neighbours_in, tests_from_text, tests_to_text, unseen
from ptrjax.summarization.summary import Summary
from ptrjax.tasks import Summarize
from ptrjax.training.base import means

WIDEST_BEAM = 256
_MOST_TESTED = 2000  # methods, at the end of training


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Summarizer(Trained[Summarize, SummaryRecipe, SummaryNet]):
    """A trained summariser, as `train` and `load` return it for the task `Summarize`.

    Its `task`, `recipe`, `net`, `params`, `history` and `path` are those of its base class, `Trained`.

    Attributes:
        vocabulary: the words that the network knows.
        test_pairs: the test set of the corpus that it was trained on.
        fingerprint: a checksum by which it recognises that corpus.
        train_hashes: hashes of the methods that it was trained on, followed by those of any run that it started from
            that hashed them differently.
        neighbours: for each of `test_pairs`, the summary of the nearest training method, and how near it is.
    """

    vocabulary: Vocabulary = dataclasses.field(default_factory=Vocabulary)
    test_pairs: Sequence[Pair] = ()
    fingerprint: int = 0
    train_hashes: Sequence[TrainHashes] = ()
    neighbours: Neighbours = dataclasses.field(default_factory=dict)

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
        """Writes a summary for each method, by beam search or by sampling.

        Args:
            pairs: the methods, such as those from `corpus.read_java`. Their own summaries are ignored.
            beam: the width of the search; by default the recipe's. 1 is greedy.
            seed: sample instead of searching. The options below need it.
            temperature: divides the logits.
            top_k: sample only among each step's k best words.
            top_p: sample only among the fewest best words that hold this share of the probability.

        Returns:
            A `Summary` for each method, in order.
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
        found, log_probs = writer(self.params, (methods, seeds))
        confidences = np.exp(log_probs.sum(1) / np.maximum(1, np.count_nonzero(found[:, 1:], axis=1)))
        return [
            Summary(
                pair.id,
                [vocabulary.words[word] for word in words.tolist()],
                [vocabulary.words[word] for word in source.tolist() if word != PAD],
                self,
                jax.tree.map(operator.itemgetter(row), methods)._replace(summary=words),
                pair,
                float(confidences[row]),
            )
            for row, (pair, words, source) in enumerate(zip(pairs, found, methods.read(), strict=True))
        ]

    def held_out(self, data: PathLike | None = None, split: str = "test", *, encoding: str | None = None) -> list[Pair]:
        """Selects methods to measure the run on, leaving out any that it was trained on.

        Args:
            data: the path of a corpus. Without it, the run's own test set is used.
            split: "test" or "val". If `data` has no test split, "test" takes all of it.
            encoding: the encoding of `data`, if it is not UTF-8.

        Returns:
            The methods, with their summaries.
        """
        return self.test_set(data, split, encoding).pairs

    def evaluate(self, pairs: Iterable[Pair] | PathLike | None = None, *, beam: int | None = None) -> dict[str, float]:
        """Measures the summariser on methods that it was not trained on.

        Args:
            pairs: the methods, as from `held_out`, or the path of a corpus. By default, the run's own test set.
            beam: the width of the search; by default the recipe's.

        Returns:
            `loss` per word, the scores of `corpus.summary_scores`, and `instances`, the number of methods scored. If
            it was trained on some of them, `left_out` counts those. Each group of methods and each baseline has scores
            too, such as `written_bleu_smoothed` and `written_name_bleu_smoothed`; see docs/scores.md.
        """
        tests = self.test_set(pairs) if pairs is None or isinstance(pairs, str | os.PathLike) else self._unseen(pairs)
        return self.score(tests, self.write(tests.pairs, beam=beam))

    def test_set(self, data: PathLike | None = None, split: str = "test", encoding: str | None = None) -> Unseen:
        """Like `held_out`, with the same `data`, `split` and `encoding`, but also counts those left out."""
        check_split(split)
        if data is None:
            if split != "test" or not self.test_pairs:
                raise ValueError(f"This run keeps no {split} set, so give the data to measure it on")
            if encoding:
                raise ValueError("encoding applies to data, and none is given")
            return self._unseen(self.test_pairs)
        corpus, rules = self._read(data, encoding)
        if corpus.fingerprint == self.fingerprint:
            rows, training = corpus.rows[split], corpus.rows["train"]
        elif split in corpus.stated or split == "test":
            rows = corpus.stated.get(split, np.arange(len(corpus.ids)))
            training = corpus.stated.get("train", rows[:0]) if split in corpus.stated else rows[:0]
        else:
            raise ValueError(f"{data} has no val split. Leave the split out to measure on all of it")
        trained = trained_on(self.train_hashes, data, rules, self.recipe.source_length)
        neighbours = neighbours_in(corpus, training, rows) or self.neighbours
        return unseen(corpus.pairs(rows), are_new(corpus.hashes[rows], trained, "methods"), neighbours)

    def score(
        self,
        tests: Unseen,
        summaries: Sequence[Summary],
        groups: Groups | None = None,
        metrics: Iterable[str] = METRICS,
    ) -> dict[str, float]:
        """Returns the `metrics` of `evaluate` on `groups` of `tests`, for `summaries` that are already written."""
        if not tests.pairs:
            raise ValueError("The data has no method that is held out from training")
        loss = losses(self.net)(self.params, self.vocabulary.encode(tests.pairs, self.recipe.limits())[0])
        return score_summaries(tests, [" ".join(x.tokens) for x in summaries], groups, metrics) | means({"loss": loss})

    def closing_scores(self) -> dict[str, float | str]:
        """Returns the chief scores of `evaluate`, or for a large test set those of a sample, as `sample_*`."""
        if not self.test_pairs or not (tests := self.test_set()).pairs:
            return {}
        count, stride = len(tests.pairs), -(-len(tests.pairs) // _MOST_TESTED)
        groups = {name: mask[::stride] for name, mask in group_methods(tests).items() if name in ("written_", "")}
        tests = tests.at(range(0, count, stride)) if stride > 1 else tests
        scores = self.score(tests, self.write(tests.pairs), groups, ["bleu_smoothed"])
        if stride == 1:
            return {**scores}
        return {
            "sample": f"{len(tests.pairs):,} of {count:,} test methods; ptrjax eval scores them all",
            **{f"sample_{name}": value for name, value in scores.items() if name != "instances"},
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
        return unseen(pairs, ~repeats, self.neighbours)

    def _read(self, data: PathLike, encoding: str | None) -> tuple[Corpus, Reading]:
        """The run's own corpus is read as it was for training, so that it has the same splits."""

        def read(rules: Reading) -> tuple[Corpus, Reading]:
            return load_corpus(documented_methods(data, rules), self.recipe.limits(), self.vocabulary), rules

        edition = EDITIONS[self.train_hashes[0].edition]
        own_rules = edition(self.task.encoding, is_quiet=True, language=self.task.language)
        if encoding is None and own_rules != Reading(is_quiet=True):
            with contextlib.suppress(ValueError):  # what those rules cannot read is not its corpus
                if (as_trained := read(own_rules))[0].fingerprint == self.fingerprint:
                    return as_trained
        return read(Reading(encoding))

    def attachments(self) -> dict[str, str]:
        own, *inherited = (
            {"edition": x.edition, "length": x.length, "seen": hashes_to_text(x.hashes)} for x in self.train_hashes
        )
        return {
            "vocabulary.json": self.vocabulary.to_json(),
            "corpus.json": json.dumps({"fingerprint": self.fingerprint, **own, "inherited": inherited}),
            "test.jsonl": tests_to_text(self.test_pairs, self.neighbours),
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
        tests, neighbours = tests_from_text(texts.get("test.jsonl", ""))
        return {
            "vocabulary": Vocabulary.from_json(texts["vocabulary.json"]),
            "fingerprint": corpus["fingerprint"],
            "train_hashes": records,
            "test_pairs": tests,
            "neighbours": neighbours,
        }
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The run's vocabulary or test set is missing or damaged: {error!r}") from None


@functools.lru_cache(maxsize=16)
def _writer(net: SummaryNet, chunk_size: int, beam: int, length_bonus: float, **sampling: Any) -> Any:
    def write(params: Params, batch: tuple[Methods, Any]) -> tuple[jax.Array, jax.Array]:
        methods, seeds = batch
        options = {"beam": beam, "length_bonus": length_bonus} if beam > 1 else {}
        key = None if seeds is None else jax.vmap(jax.random.key)(seeds)
        written = decoding.write_summaries(net, params, methods, key=key, **sampling, **options)
        return written.words[:, 0], written.log_probs[:, 0]

    return sharded_map(write, chunk_size)
