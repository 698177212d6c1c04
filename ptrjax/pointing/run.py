"""A trained model."""

import dataclasses
import itertools
import json
from collections.abc import Sequence
from typing import Any, Self

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.base import Example, Instance, Params
from ptrjax.decoding.search import Search
from ptrjax.formats.examples import format_examples, read_examples
from ptrjax.formats.text import skipped
from ptrjax.nets import Policy
from ptrjax.pointing import datasets, holdout, predictions
from ptrjax.pointing.evaluation import affordable, affordable_tests, drawn_tests, first, measure, standard_error
from ptrjax.recipes.networks import recipe_of
from ptrjax.recipes.pointing import Recipe
from ptrjax.runs.base import Trained
from ptrjax.tasks import Task
from ptrjax.training.base import means

_QUICK_WORK = 2**30  # rollouts x steps x items in the whole of a quick evaluation


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run(Trained[Task, Recipe, Policy]):
    """A trained pointer network, as `train`, `load` and `pretrained` return it.

    Its `task`, `recipe`, `net`, `params`, `history` and `path` are those of its base class, `Trained`. The fields below
    are set only if it was trained on examples.

    Attributes:
        held_out: the examples that were kept from training, on which `evaluate` measures it.
        fingerprint: a checksum of all its examples, so that resuming can check that they are the same.
        train_hashes: hashes of the examples that it, or a run that it started from, was trained on.
    """

    held_out: Sequence[Example] = ()
    fingerprint: int | None = None
    train_hashes: Sequence[holdout.TrainedOn] = ()

    def evaluate(
        self,
        data: Any = None,
        *,
        starts: int | None = None,
        beam: int | None = None,
        symmetries: bool = False,
        samples: int | None = None,
        seconds: float | None = None,
        adapt: bool = False,
        pieces: int | None = None,
        seed: int | None = None,
        temperature: float = 1.0,
        reference: Any = None,
        count: int | None = None,
        quick: bool = False,
    ) -> dict[str, float]:
        """Measures the network on the task's fixed test set, or on the examples that the run held out.

        Args:
            data: examples to measure on instead, as `predict` takes them. Any that it was trained on are left out.
            starts: the number of first moves to try. By default every one, up to 1,024 items.
            beam: also try a beam search this wide.
            symmetries: keep the best answer over the task's symmetric views.
            samples: also draw this many paths. They include those of any smaller number.
            seconds: go on searching for this long for each instance.
            adapt: sample with a table of bonuses on the network's scores, which is tuned to each instance.
            pieces: for the window decoder, decode each part of the best path again this many times.
            seed: of `samples`, `seconds`, `adapt` and `pieces`.
            temperature: divides the logits when sampling.
            reference: the best known cost of each test instance. It adds `gap_percent`, the mean excess over that.
            count: the number of test instances, from the first: up to 100,000 where the task can draw them.
            quick: use fewer instances if they are large.

        Returns:
            `instances`, the number measured, and the mean of each metric, such as `cost` or `loss`. The cost, reward
            and gap also have their standard errors, such as `cost_stderr`.

        Examples:
            >>> import ptrjax
            >>> run = ptrjax.load(ptrjax.pretrained("tsp").path, task=ptrjax.tasks.TSP(size=5, min_size=None))
            >>> metrics = run.evaluate(count=2)
            >>> metrics["instances"], metrics["feasible_fraction"]
            (2, 1.0)
        """
        search = Search(
            starts, beam, symmetries, temperature, samples=samples, seconds=seconds, adapt=adapt, pieces=pieces
        )
        if not search.has_rounds and (seed is not None or temperature != 1):
            raise ValueError("seed and temperature apply to sampling, so give samples, seconds or adapt")
        if count is not None and count < 1:
            raise ValueError(f"count must be from 1 to the size of the test set, not {count}")
        task, instances = self._test_set(data, count, quick)
        if count and np.ndim(reference) == 1:
            reference = reference[:count]
        if count is not None and count not in range(1, (available := datasets.count_of(instances)) + 1):
            raise ValueError(f"count must be from 1 to {available:,}, the size of the test set, not {count}")
        instances = first(instances, count)
        instances = affordable(self.net, task, instances, _QUICK_WORK) if quick else instances
        count = datasets.count_of(instances)
        if reference is not None and not self.task.defines("cost"):
            raise ValueError(f"{type(self.task).__name__} has no cost to compare with a reference")
        if reference is not None and np.shape(reference) != (count,):
            raise ValueError(f"The test set has {count} instances, but the reference has {np.size(reference)} costs")
        if reference is not None and not (np.isfinite(reference) & (np.asarray(reference) > 0)).all():
            raise ValueError("A gap in percent needs reference costs that are positive and finite")
        was_taught = self.recipe.objective == "supervised"
        seeds = predictions.seeds_for(seed or 0, count) if search.has_rounds else None
        metrics = measure(self.net, self.params, task, instances, was_taught, search, seeds)
        result = {"instances": count, **means(metrics)}
        each = {
            name: np.extract(x.weight, x.total)
            for name, x in metrics.items()
            if name in ("cost", "reward", "gap_percent")
        }
        if reference is not None:
            costs = np.where(metrics["cost"].weight, metrics["cost"].total, np.inf)
            each["gap_percent"] = 100 * (costs / np.asarray(reference, np.float64) - 1)
            result["gap_percent"] = float(each["gap_percent"].mean())
        return result | {
            f"{name}_stderr": standard_error(x) for name, x in each.items() if len(x) > 1 and np.isfinite(x).all()
        }

    def _test_set(self, data: Any, count: int | None, quick: bool) -> tuple[Task, Instance]:
        if data is None and self.fingerprint is None:
            if quick and count is None:
                return self.task, affordable_tests(self.net, self.task, _QUICK_WORK)
            return self.task, drawn_tests(self.task, count)
        task, examples = self.task, self.held_out
        if data is not None:
            given = datasets.examples_for(self.task, data)
            holdout.fields_read(task := task.sized_for(given), given)
            examples = list(itertools.compress(given, ~holdout.was_trained_on(given, self.train_hashes)))
            if len(examples) < len(given):
                skipped(f"{len(given) - len(examples):,} examples that the model was trained on")
        if not examples:
            why = "The run was trained on all of these examples" if data is not None else "No held-out example is here"
            raise ValueError(f"{why}, so give others to measure it on")
        return task, datasets.stack(task, examples)

    def predict(
        self,
        data: Any,
        *,
        starts: int | None = None,
        beam: int | None = None,
        symmetries: bool = False,
        samples: int | None = None,
        seconds: float | None = None,
        adapt: bool = False,
        pieces: int | None = None,
        seed: int | None = None,
        num_rollouts: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
    ) -> list[predictions.Prediction]:
        """Predicts an answer to each example. For a `multi_start` task, it is the best greedy path over all starts.

        Args:
            data: a file; a list of examples, each its items [n, F] or a mapping of arrays; or a mapping of lists.
            starts: the number of first moves to try. By default every one, up to 1,024 items.
            beam: also try a beam search this wide. The answer is never worse than the greedy one.
            symmetries: keep the best answer over the task's symmetric views. The task must define some.
            samples: also draw this many paths. They include those of any smaller number.
            seconds: go on searching for this long for each example.
            adapt: sample with a table of bonuses on the network's scores, which is tuned to each example.
            pieces: for the window decoder, decode each part of the best path again this many times.
            seed: of the four options above. Without any of them, it samples instead of decoding greedily.
            num_rollouts: with `seed` alone, keep the best of this many samples; by default one from each start.
            temperature: divides the logits.
            top_k: sample only among each step's k best items.
            top_p: sample only among the fewest best items that hold this share of the probability.

        Returns:
            A `Prediction` for each example, in order.

        Examples:
            >>> import ptrjax
            >>> [prediction] = ptrjax.pretrained("tsp").predict([[[0, 0], [3, 4], [3, 0], [0, 4]]])
            >>> sorted(prediction.output), prediction.cost
            ([0, 1, 2, 3], 14.0)
        """
        heat = 1.0 if temperature is None else temperature
        search = Search(starts, beam, symmetries, heat, top_k, top_p, samples, seconds, adapt, pieces)
        sampling = {"num_rollouts": num_rollouts, "temperature": temperature, "top_k": top_k, "top_p": top_p}
        if search.has_rounds:
            if num_rollouts is not None:
                raise ValueError("num_rollouts does not go with samples, seconds, adapt or pieces")
            seed = seed or 0
        elif seed is not None:
            if starts is not None:
                raise ValueError("starts applies to greedy paths; with a seed, give num_rollouts")
            search = search._replace(starts=num_rollouts)
        elif given := [name for name, x in sampling.items() if x is not None]:
            raise ValueError(f"{given[0]} applies to sampling, so give a seed or samples")
        return predictions.predict(
            self.net, self.params, self.task, datasets.examples_for(self.task, data), seed, search
        )

    @classmethod
    def from_params(cls, task: Task, net: Policy, params: Params) -> Self:
        """Makes a run of parameters that you trained in a loop of your own.

        If a recipe can describe the network, the saved run opens without it, on the command line too.

        Args:
            task: what they were trained on.
            net: the policy.
            params: its variables.

        Returns:
            A run without a history.
        """
        return cls(task, recipe_of(net), net, jax.device_get(params), [])

    def closing_scores(self) -> dict[str, float]:
        return self.evaluate(quick=True) if self.fingerprint is None or self.held_out else {}

    def attachments(self) -> dict[str, str]:
        if not self.train_hashes:
            return {}
        return {
            "data.json": json.dumps({"fingerprint": self.fingerprint, "seen": holdout.to_json(self.train_hashes)}),
            "test.jsonl": format_examples(self.held_out),
        }

    def decode(self, instances: Instance, **options: Any) -> decoding.Paths:
        """Calls `decoding.decode` with this network, on a batch of the task's `instances` and with its `options`."""
        return decoding.decode(self.net, self.params, self.task, instances, **options)


def from_attachments(texts: dict[str, str]) -> dict[str, Any]:
    """The fields of a `Run` that `attachments` saved."""
    if "data.json" not in texts:
        return {}
    try:
        data, lines = json.loads(texts["data.json"]), texts.get("test.jsonl", "").splitlines()
        held_out = read_examples(map(json.loads, lines)) if lines else ()
        return {
            "held_out": held_out,
            "fingerprint": data["fingerprint"],
            "train_hashes": holdout.from_json(data["seen"]),
        }
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The run's data.json or test.jsonl is damaged: {error!r}") from None
