"""A network's parameters under training, with their target (Eq. 7) and their optimisers."""

from collections.abc import Mapping

import numpy as np
import torch

from models.arrays import Array
from models.learning.matd3.backend import Parameters
from models.learning.matd3.settings import Settings

Table = dict[str, torch.Tensor]
# Gradients are clipped to this multiple of the running mean of their clipped norms.
GRADIENT_CLIP = 1.3
# Target smoothing is clipped at this many standard deviations.
SMOOTHING_CLIP = 2.0


class Trainable:
    """A table of parameters with its slowly following target and its optimisers."""

    def __init__(self, parameters: Parameters, rate: float, settings: Settings, device: torch.device) -> None:
        self.local = {
            name: torch.tensor(parameters[name], device=device).requires_grad_() for name in sorted(parameters)
        }
        self.target = {name: values.detach().clone() for name, values in self.local.items()}
        self.rate, self.retention, self.usual_norm = rate, settings.retention, torch.ones((), device=device)
        hidden = {name for name, values in self.local.items() if values.ndim == 2 and ".head." not in name}
        matrices = hidden if settings.matrix_optimiser == "muon" else set()
        rest = [values for name, values in self.local.items() if name not in matrices]
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(rest, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True)
        ]
        if matrices:
            rest = [values for name, values in self.local.items() if name in matrices]
            muon = torch.optim.Muon(rest, weight_decay=0.01, momentum=0.9, adjust_lr_fn="match_rms_adamw")
            self.optimisers.append(muon)

    def descend(self, loss: torch.Tensor, rate_factor: float) -> None:
        parameters = list(self.local.values())
        for values, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
            values.grad = gradient
        limit = GRADIENT_CLIP * float(self.usual_norm)
        norm = torch.nn.utils.clip_grad_norm_(parameters, limit)
        if not norm.isfinite():
            return
        self.usual_norm.lerp_(norm.clamp(max=limit), 0.05)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * rate_factor
            optimiser.step()

    @torch.no_grad()
    def follow(self) -> None:
        """Eq. 7."""
        for name, values in self.target.items():
            values.lerp_(self.local[name], 1 - self.retention)

    @torch.no_grad()
    def backtrack(self, earlier: Parameters) -> None:
        """Eq. 8."""
        for name, values in earlier.items():
            self.local[name].lerp_(torch.tensor(values, device=self.usual_norm.device), self.retention)

    def parameters(self) -> dict[str, Array]:
        return {name: values.detach().cpu().numpy().copy() for name, values in self.local.items()}

    def arrays(self) -> dict[str, Array]:
        """Everything that the next update depends on."""
        tensors = {"usual_norm": self.usual_norm}
        for name, values in self.local.items():
            moments: Table = next((each.state[values] for each in self.optimisers if values in each.state), {})
            tensors |= {f"{part}:{name}": each for part, each in (moments | self._copies(name)).items()}
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}

    @torch.no_grad()
    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.usual_norm.copy_(torch.tensor(arrays["usual_norm"]))
        owners = {values: each for each in self.optimisers for values in each.param_groups[0]["params"]}
        for key in arrays.keys() - {"usual_norm"}:
            part, name = key.split(":")
            values, stored = self.local[name], torch.tensor(arrays[key], device=self.usual_norm.device)
            if part in (copies := self._copies(name)):
                copies[part].copy_(stored)
            else:
                owners[values].state[values][part] = stored

    def _copies(self, name: str) -> Table:
        return {"local": self.local[name], "target": self.target[name]}


def smoothed(action: torch.Tensor, noise: float, rng: np.random.Generator) -> torch.Tensor:
    """A target actor's action with clipped noise, so that no narrow peak of a critic's can be exploited."""
    return action + noise * action.new_tensor(rng.standard_normal(action.shape).clip(-SMOOTHING_CLIP, SMOOTHING_CLIP))
