target_sources(hsde PRIVATE
  amortized_posterior.cpp control_points.cpp element_posterior.cpp first_guess.cpp gru.cpp mesh.cpp
  plain_factors.cpp posterior.cpp)
