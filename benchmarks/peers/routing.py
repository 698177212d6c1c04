"""rl4co's POMO, or for a job shop its L2D, at its fastest precision and batch size."""

import functools

import rl4co
import torch
from rl4co.envs import get_env
from rl4co.models import POMO
from rl4co.models.zoo.l2d import L2DPolicy

from benchmarks.peers import serve
from benchmarks.peers.pytorch import DEVICE, autocast, precisions, timed

_NAMES = {"vrp": "mtvrp", "orienteering": "op", "pickup": "pdp"}


def model(task, size):
    """rl4co's default networks: for routing, 6 layers of width 128 with 8 heads. A shop has 10 machines."""
    if task == "jobshop":
        env = get_env("jssp", generator_params={"num_jobs": size, "num_machines": 10})
        return env, L2DPolicy(env_name="jssp").to(DEVICE)
    mix = {"variant_preset": "all"} if task == "vrp" else {}
    env = get_env(_NAMES.get(task, task), generator_params={"num_loc": size} | mix)
    return env, POMO(env).policy.to(DEVICE)


def train(task, size, batch, rollouts):
    env, policy = model(task, size)
    how = {"num_samples": rollouts} if task == "jobshop" else {"num_starts": rollouts}
    optimizer = torch.optim.Adam(policy.parameters(), 1e-4, fused=True)
    problems = env.generator([batch]).to(DEVICE)

    def step(dtype):
        with autocast(dtype):
            output = policy(env.reset(problems.clone()).to(DEVICE), env, phase="train", **how)
        reward, log_likelihood = (output[name].view(rollouts, batch) for name in ("reward", "log_likelihood"))
        optimizer.zero_grad()
        (-(reward - reward.mean(0)) * log_likelihood).mean().backward()
        optimizer.step()

    return {str(dtype): timed(functools.partial(step, dtype)) for dtype in precisions()}


def solve(task, size, count, starts):
    env, policy = model(task, size)
    how = {"decode_type": "greedy"} if task == "jobshop" else {"num_starts": starts}
    problems = env.generator([count]).to(DEVICE)

    @torch.inference_mode()
    def run(dtype, chunk):
        with autocast(dtype):
            for part in problems.clone().split(chunk):
                policy.eval()(env.reset(part).to(DEVICE), env, phase="test", **how)

    chunks = {count} if DEVICE == "cuda" else {count, min(count, 50)}
    return {
        f"{dtype}, batches of {n}": timed(functools.partial(run, dtype, n)) for dtype in precisions() for n in chunks
    }


def main(work, *arguments):
    times = {"train": train, "solve": solve}[work](*arguments)
    best = min(times, key=lambda setting: times[setting]["ms"])
    yield {"by": f"rl4co, {best}", **times[best], "version": rl4co.__version__}


if __name__ == "__main__":
    serve(main)
