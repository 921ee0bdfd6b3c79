"""A checking PTX simulator: one numpy lane per thread. `gpu.Gpu` is the way in."""
