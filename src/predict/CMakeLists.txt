target_sources(hsde PRIVATE
  baselines.cpp data_choice.cpp evaluate.cpp evidence.cpp forecast.cpp forecast_paths.cpp
  posterior_paths.cpp prior_paths.cpp rolling.cpp sample.cpp scores.cpp spectra.cpp time_flags.cpp
  trial_choice.cpp truth.cpp)
set_source_files_properties(scores.cpp TARGET_DIRECTORY hsde PROPERTIES COMPILE_OPTIONS -O1)
