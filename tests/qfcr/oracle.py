"""The study as its definition reads: one case and one word at a time, whole distributions, and autograd.

It shares no arithmetic with the product. The benchmark times `run_case` as its baseline.
"""

from itertools import product

import torch
from torch.nn.functional import one_hot


def faulty_logits(machine, fault, margin):
    """(action, state, next state) and (observer, state, answer)."""
    transitions, observers = (margin * (2 * table - 1) for table in _certain(machine))
    row = transitions[fault.action, fault.state]
    swapped = [machine.transitions[fault.action][fault.state], fault.wrong]
    row[swapped] = row[swapped[::-1]]
    return transitions, observers


def innovations(logits, machine, closure):
    """The base and the derivative innovation."""
    longest = closure.derivative[-1]
    soft = _signatures(*(table.softmax(-1) for table in logits), longest)
    true = _signatures(*_certain(machine), longest)
    means = []
    for lengths in (closure.base, closure.derivative):
        words = [word for word in soft if len(word) in lengths]
        p, q = (torch.stack([signatures[word] for word in words]) for signatures in (soft, true))
        middle = (p + q) / 2
        means.append((p * (p / middle).log() + torch.xlogy(q, q) - q * middle.log()).sum(-1).mean() / 2)
    return means


def gradient(logits, machine, closure):
    """The innovations, and the gradient of their sum in the logits."""
    leaves = [table.detach().requires_grad_() for table in logits]
    base, derivative = innovations(leaves, machine, closure)
    return base.item(), derivative.item(), torch.autograd.grad(base + derivative, leaves)


def run_case(machine, fault, margin, arm, cycles):
    """A record for each cycle, with the keys of the evidence."""
    logits = faulty_logits(machine, fault, margin)
    records = []
    for _ in range(cycles + 1):
        base, derivative, slopes = gradient(logits, machine, arm.closure)
        records.append(
            {"base": base, "derivative": derivative, "total": base + derivative}
            | _judge(logits, machine, fault)
        )
        logits = [_step(table, slope, arm) for table, slope in zip(logits, slopes, strict=True)]
    return records


def _certain(machine):
    transitions, observations = map(torch.tensor, machine)
    return one_hot(transitions, 8).double(), one_hot(observations, 4).double()


def _signatures(moves, answers, longest):
    signatures = {(): answers}
    for length in range(1, longest + 1):
        for word in product(range(3), repeat=length):
            signatures[word] = moves[word[0]] @ signatures[word[1:]]
    return signatures


def _step(logits, slope, arm):
    if arm.direction == "quotient-Fisher":
        raised = slope / logits.softmax(-1)
        slope = raised - raised.mean(-1, keepdim=True)
    largest = slope.abs().amax(-1, keepdim=True)
    return logits - arm.step * torch.where(largest > 0, slope / largest, 0)


def _judge(logits, machine, fault):
    hardened = [table.argmax(-1).tolist() for table in logits]
    tied = [table.topk(2).values.diff()[..., 0] == 0 for table in logits]
    ties = sum(int(rows.sum()) for rows in tied)
    action, state, wrong = fault
    correct = machine.transitions[action][state]
    return {
        "transitions": hardened[0],
        "observations": hardened[1],
        "ties": ties,
        "exact": ties == 0 and hardened == [list(map(list, table)) for table in machine],
        "row": hardened[0][action][state] == correct and not tied[0][action, state].item(),
        "gap": (logits[0][action, state, correct] - logits[0][action, state, wrong]).item(),
    }
