"""The PyTorch side: rl4co's POMO, the additive pointer under torch.compile, a GRU. Prints its best setting as JSON."""

import functools
import json
import sys

import torch

from benchmarks.timing import median_ms

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def timed(call):
    def synchronous():
        call()
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return median_ms(synchronous)


def precisions():
    if DEVICE == "cuda":
        return [torch.float32, torch.float16, torch.bfloat16]
    # Without the instructions, bfloat16 is emulated and many times slower.
    return [torch.float32, torch.bfloat16] if torch.cpu._is_avx512_bf16_supported() else [torch.float32]


def autocast(dtype):
    return torch.autocast(DEVICE, dtype, enabled=dtype != torch.float32)


def pomo(task, size):
    """6 layers of width 128 with 8 heads, which are rl4co's defaults."""
    from rl4co.envs import get_env
    from rl4co.models import POMO

    env = get_env(task, generator_params={"num_loc": size})
    return env, POMO(env).policy.to(DEVICE)


def train(task, size, batch):
    env, policy = pomo(task, size)
    optimizer = torch.optim.Adam(policy.parameters(), 1e-4, fused=True)
    problems = env.generator([batch]).to(DEVICE)

    def step(dtype):
        with autocast(dtype):
            output = policy(env.reset(problems.clone()).to(DEVICE), env, phase="train", num_starts=size)
        reward, log_likelihood = (output[name].view(size, batch) for name in ("reward", "log_likelihood"))
        optimizer.zero_grad()
        (-(reward - reward.mean(0)) * log_likelihood).mean().backward()
        optimizer.step()

    return {str(dtype): timed(functools.partial(step, dtype)) for dtype in precisions()}


def solve(task, size, count):
    env, policy = pomo(task, size)
    problems = env.generator([count]).to(DEVICE)

    @torch.inference_mode()
    def run(dtype, chunk):
        with autocast(dtype):
            for part in problems.clone().split(chunk):
                policy.eval()(env.reset(part).to(DEVICE), env, phase="test", num_starts=size)

    chunks = {count} if DEVICE == "cuda" else {count, min(count, 50)}
    return {
        f"{dtype}, batches of {n}": timed(functools.partial(run, dtype, n)) for dtype in precisions() for n in chunks
    }


def additive(direction, batch, steps, items, width):
    @torch.compile
    def log_probs(queries, keys, vector, mask):
        scores = (torch.tanh(queries[:, :, None] + keys[:, None]) * vector).sum(-1, dtype=torch.float32)
        return scores.masked_fill(~mask, -torch.inf).log_softmax(-1)

    options = {"device": DEVICE, "dtype": precisions()[-1], "requires_grad": direction == "backward"}
    operands = [torch.randn(shape, **options) for shape in ((batch, steps, width), (batch, items, width), (width,))]
    cotangent = torch.randn(batch, steps, items, device=DEVICE)
    mask = cotangent > -1

    def run():
        output = log_probs(*operands, mask)
        return torch.autograd.grad(output, operands, cotangent) if direction == "backward" else output

    return {"torch.compile": timed(run)}


def gru(direction, batch, steps, width):
    """On a GPU this is cuDNN's."""

    def case(dtype):
        layer = torch.nn.GRU(100, width, batch_first=True, device=DEVICE, dtype=dtype)
        tokens = torch.randn(batch, steps, 100, device=DEVICE, dtype=dtype, requires_grad=True)
        return timed(lambda: torch.autograd.grad((layer(tokens)[0] ** 2).sum(), [tokens, *layer.parameters()]))

    return {str(dtype): case(dtype) for dtype in precisions()}


if __name__ == "__main__":
    torch.set_float32_matmul_precision("high")
    case = {"train": train, "solve": solve, "additive": additive, "gru": gru}[sys.argv[1]]
    times = case(sys.argv[2], *map(int, sys.argv[3:]))
    best = min(times, key=times.get)
    print(json.dumps({"ms": times[best], "setting": best}))
