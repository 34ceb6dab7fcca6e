target_sources(hsde PRIVATE
  chain_system.cpp communicator.cpp distributed_vector.cpp petsc.cpp row_exchange.cpp
  runtime.cpp timers.cpp)
