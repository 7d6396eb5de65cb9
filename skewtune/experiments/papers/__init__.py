"""The experiments of the three papers, as published and free of leaks."""

from skewtune.experiments.papers.reproduction import PAPERS, Reproduction, reproduce

__all__ = ["PAPERS", "Reproduction", "reproduce"]
