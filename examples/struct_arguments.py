"""Structs in arrays and by value, with their layout taken from the compiler."""
from __future__ import annotations

import numpy as np

import pycuda.autoinit
from pycuda import gpuarray
from pycuda.compiler import SourceModule


module = SourceModule("""
    struct Particle { float2 position, velocity; char kind; double mass; };
    struct World { Particle *particles; int count; float2 force; };

    __global__ void advance(World world, float dt)
    {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= world.count) return;
        Particle &p = world.particles[i];
        p.velocity.x += dt * world.force.x / p.mass;
        p.velocity.y += dt * world.force.y / p.mass;
        p.position.x += dt * p.velocity.x;
        p.position.y += dt * p.velocity.y;
    }
    """)
advance = module.get_kernel("advance")

start = np.zeros(1000, module.get_dtype("Particle"))
start["mass"] = np.linspace(1, 2, len(start))
particles = gpuarray.to_gpu(start)

world = {"particles": particles, "count": len(start), "force": (0, -8)}
advance(world, 0.5, grid=4, block=256)
np.testing.assert_allclose(particles.get()["position"]["y"], -2 / start["mass"], rtol=1e-6)

try:
    advance(world | {"particles": gpuarray.zeros(1000, np.float64)}, 0.5, grid=4, block=256)
except TypeError as error:
    print(f"A mistake is refused: {error}")
print(f"{len(start)} particles on {pycuda.autoinit.device.name()}: correct")
