target_sources(hsde PRIVATE
  activation.cpp affine_drift.cpp ceiling.cpp correlated_likelihood.cpp diffusion.cpp drift.cpp
  forcing.cpp gaussian_likelihood.cpp initial_law.cpp jet.cpp likelihood.cpp mlp_drift.cpp model.cpp
  model_kernels.cpp monomials.cpp network.cpp poisson_likelihood.cpp polynomial.cpp
  polynomial_drift.cpp readout.cpp shallow_network.cpp starting_point.cpp terms.cpp user_drift.cpp
  wall.cpp weight_prior.cpp)
