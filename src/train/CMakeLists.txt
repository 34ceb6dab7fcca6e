target_sources(hsde PRIVATE
  adam.cpp condensed_system.cpp count_review.cpp data_moments.cpp data_review.cpp defaults.cpp
  envelope.cpp estimate.cpp fixed_times.cpp lbfgs.cpp leading_states.cpp loss.cpp minibatch.cpp
  natural_gradient.cpp operators.cpp problem.cpp schedule.cpp sizing.cpp training.cpp)
