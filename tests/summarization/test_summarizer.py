import functools
import json
import shutil

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax import decoding, nets
from ptrjax.base import END
from ptrjax.cli import app
from ptrjax.runs.folder import RunFolder
from ptrjax.tasks import Summarize
from ptrjax.training.epochs import shuffled
from tests.java import write_project
from tests.support import kernels_in

SMALL = {"width": 32, "embedding_width": 16, "source_length": 14, "summary_length": 8, "batch_size": 16}
SMALL |= {"warmup_steps": 10, "learning_rate": 0.02, "precision": "float32", "progress_bar": False}
# Ids from 12 are beyond the vocabulary, and those from 9 cannot be written.
METHODS = nets.Methods(
    jnp.array([[4, 10, 30, 4, 30, 0], [5, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0]]),
    jnp.array([[1, 4, 30, 10, 2], [1, 6, 2, 0, 0], [1, 31, 2, 0, 0]]),
)
NETS = {
    "copy": nets.LuongSummarizer(12, 9, 5, 4, 8),
    "hybrid": nets.HybridSummarizer(12, 9, 5, 4, 8, decoder_layers=1),
    "concat": nets.LuongSummarizer(12, 9, 5, 4, 8, score="concat"),
    "dot, no copying": nets.LuongSummarizer(12, 9, 5, 4, 8, score="dot", copying=False),
    "attendgru": nets.AttendGRU(12, 9, 5, 4, 8),
}


@functools.cache
def untrained(name):
    return NETS[name], jax.jit(NETS[name].init)(jax.random.key(0), METHODS)


@pytest.mark.parametrize("name", ["copy", "attendgru"])
@pytest.mark.slow
def test_a_beam_of_one_is_greedy_and_a_wide_one_is_in_order(name):
    write = functools.partial(decoding.write_summaries, *untrained(name), METHODS)
    greedy, wide = write(), write(beam=40)
    chex.assert_trees_all_close(write(beam=1), greedy, atol=1e-6)
    totals = wide.log_probs[0].sum(-1)
    assert (np.diff(totals) <= 1e-5).all()
    assert totals[0] >= greedy.log_probs[0].sum() - 1e-5
    assert len(np.unique(wide.words[0], axis=0)) == 40


@pytest.mark.slow
def test_the_default_model_ends_every_summary_and_doubles_no_word():
    net, params = untrained("hybrid")
    words = decoding.write_summaries(net, params, METHODS, beam=2, length_bonus=50.0).words
    assert (words == END).any(-1).all()
    assert (words[:, 0, -1] == END).all()  # the bonus fills every slot of the best
    assert (words[:, 0, 1:] != words[:, 0, :-1]).all()


@pytest.mark.slow
def test_samples_follow_their_probabilities():
    written = decoding.write_summaries(*untrained("copy"), METHODS, key=jax.random.key(0), num_samples=4000)
    words, first, counts = np.unique(written.words[0, :, 1], return_index=True, return_counts=True)
    assert words.tolist() == [4, 5, 6, 7, 8, 10, 30]
    np.testing.assert_allclose(counts / 4000, np.exp(written.log_probs[0, first, 0]), atol=0.03)


@pytest.mark.parametrize("name", ["copy", "hybrid", "concat", "dot, no copying"])
@pytest.mark.slow
def test_training_scores_the_distribution_that_decoding_draws_from_whatever_the_padding(name):
    net, params = untrained(name)

    @jax.jit
    def step_by_step(methods):
        memory, hidden = net.apply(params, methods, method="encode")
        hidden, found = hidden[:, None], []
        for choice in (4, 9 + 2, 9 + 1, END) if net.copying else (4, 3, 3, END):
            scores = jax.nn.log_softmax(net.apply(params, memory, hidden, None, method="scores"))
            hidden = net.apply(params, memory, hidden, jnp.full((3, 1), choice), method="advance")
            found.append(scores[0, 0, choice])
        return jnp.array(found)

    labels = METHODS if net.copying else METHODS._replace(summary=METHODS.summary.at[0, 3].set(30))
    found = step_by_step(METHODS._replace(source=jnp.pad(METHODS.source, ((0, 0), (0, 3)))))
    (log_probs, counted), pull_back = jax.vjp(jax.jit(lambda x: net.apply(x, labels)), params)
    np.testing.assert_allclose(found, log_probs[0], atol=2e-3)
    assert counted.sum(1).tolist() == [4, 2, 2]
    chex.assert_tree_all_finite(pull_back((counted * 1.0, np.zeros(counted.shape, jax.dtypes.float0))))


def test_a_network_reads_the_context_and_then_as_much_code_as_fits():
    context = np.array([[7, 1, 8, 2], [7, 1, 2, 0], [1, 2, 0, 0]])
    wanted = [[7, 1, 8, 2, 4, 10], [7, 1, 2, 5, 0, 0], [1, 2, 0, 0, 0, 0]]
    methods = jax.device_get(METHODS)._replace(context=context)
    assert methods.read().tolist() == jax.jit(nets.Methods.read)(methods).tolist() == wanted


def test_the_default_model_lowers_with_the_gru_and_the_fused_loss(lowering):
    net = nets.HybridSummarizer(300, 200, 5, 16, 32, jnp.bfloat16, "pallas")
    params = jax.eval_shape(net.init, jax.random.key(0), METHODS)
    found = kernels_in(jax.grad(lambda x: net.apply(x, METHODS)[0].sum()), params)
    assert found >= {"gru_forward", "gru_backward", "pointer_forward", "pointer_backward"}


@pytest.mark.parametrize("count", [1, 2, 7, 64, 1000])
def test_an_epoch_has_each_row_once_in_its_own_order(count):
    orders = jax.jit(jax.vmap(jax.vmap(lambda i, seed: shuffled(i, count, seed), (0, None)), (None, 0)))(
        jnp.arange(count), jnp.array([5, 77777])
    )
    assert (np.sort(orders) == np.arange(count)).all()
    assert count < 64 or (orders[0] == orders[1]).mean() < 0.1


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_project(tmp_path_factory.mktemp("java"))


@pytest.fixture(scope="module")
def run(project, tmp_path_factory):
    return ptrjax.train(Summarize(project), out=tmp_path_factory.mktemp("runs") / "run", steps=150, **SMALL)


@pytest.mark.slow
def test_it_learns_to_copy_a_name_that_it_has_never_seen(run):
    assert run.evaluate()["bleu"] > 95
    (summary,) = ptrjax.summarize("/** Wrong words here. */ int getŽebra() { return count; }", model=run.path)
    assert summary.text == "Returns the žebra of this thing."
    assert summary.source[summary.attention()[2].argmax()] == "žebra"


@pytest.mark.slow
def test_ast_attendgru_learns_all_but_the_name(project):
    settings = SMALL | {"learning_rate": 0.01, "summary_length": 5, "tree_length": 12}
    run = ptrjax.train(Summarize(project), model="ast-attendgru", steps=100, **settings)
    summaries = ptrjax.summarize("int getA() { return count; } void setB(int value) { count = value; }", model=run)
    assert [x.text for x in summaries] == ["Returns the <UNK> of.", "Sets the <UNK> to."]


def test_a_saved_summariser_loads_whole(run):
    for loaded in ptrjax.load(run.path), ptrjax.load(run.path / "weights.npz"):
        assert (loaded.task, loaded.recipe, loaded.net) == (run.task, run.recipe, run.net)
        assert loaded.vocabulary == run.vocabulary
        chex.assert_trees_all_equal(loaded.params, run.params)
    assert ptrjax.load(run.path).test_pairs == run.test_pairs


def test_it_is_never_measured_on_its_training_methods(run, project, tmp_path):
    assert run.held_out(project) == run.test_pairs
    grown = shutil.copytree(project, tmp_path / "grown")
    (grown / "B.java").write_text("class B { /** Is a new one. */ void f() {} }")
    assert len(ptrjax.load(run.path / "weights.npz").held_out(grown)) == 30 + 30 + 1


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU's sums are not reproducible")
@pytest.mark.slow
def test_it_resumes_to_the_same_parameters_but_not_on_other_data(run, project, tmp_path, monkeypatch):
    save = RunFolder.save

    def interrupted(folder, state, history):
        save(folder, state, history)
        if state.step >= 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "save", interrupted)
        ptrjax.train(Summarize(project), out=tmp_path / "run", steps=150, checkpoint_seconds=0, **SMALL)
    with pytest.raises(ValueError, match="not what"):
        ptrjax.train(Summarize(project / "p1"), out=tmp_path / "run", resume=True)
    moved = Summarize(shutil.copytree(project, tmp_path / "moved"))
    resumed = ptrjax.train(moved, out=tmp_path / "run", resume=True, progress_bar=False)
    chex.assert_trees_all_equal(resumed.params, run.params)


def test_the_commands(run, project, tmp_path, monkeypatch):
    monkeypatch.setattr("ptrjax.cli.summarize.start_jax", lambda: None)
    monkeypatch.setattr("ptrjax.cli.runs.start_jax", lambda: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Bad.java").write_text("class {")
    (tmp_path / "A.java").write_text("class A {\nint getSize() { return count; } }")
    command = functools.partial(CliRunner().invoke, app, catch_exceptions=False)
    result = command(["summarize", "Bad.java", "A.java", f"--model={run.path}", "--json", "--plot=map.png"])
    assert (result.exit_code, result.stderr) == (1, "Error: Bad.java: line 1 does not parse as Java\n")
    method = {
        "name": "getSize",
        "line": 2,
        "summary": "Returns the size of this thing.",
        "confidence": pytest.approx(1, abs=0.1),
    }
    assert json.loads(result.stdout) == {"file": "A.java", "methods": [method]}
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    measured = json.loads(command(["eval", str(run.path), "--out=predicted.txt", "--json"]).stdout)
    rescored = json.loads(command(["eval", "predicted.txt", f"--data={project}", "--json"]).stdout)
    assert "No nearest" in rescored.pop("note")
    assert rescored.items() < measured.items()
    assert "Funcom" in measured["bleu_variant"]
