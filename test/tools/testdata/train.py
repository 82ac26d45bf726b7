"""Fits one weight to the mean of 0 to 7 with Lightning, which finds its ranks in Slurm's variables."""
import os
import pathlib

import pytorch_lightning as lightning
import torch


class Mean(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, batch):
        return ((batch - self.weight) ** 2).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


model = Mean()
trainer = lightning.Trainer(accelerator="cpu", strategy="ddp", num_nodes=2, devices=2, max_epochs=3,
                            logger=False, enable_checkpointing=False, enable_progress_bar=False)
trainer.fit(model, torch.utils.data.DataLoader(torch.arange(8.0), batch_size=2))
result = f"{trainer.global_rank}/{trainer.world_size} on {os.environ['SLURMD_NODENAME']}: {model.weight.item():.3g}\n"
pathlib.Path(f"rank-{trainer.global_rank}").write_text(result)
