target_sources(hsde PRIVATE
  atomic_file.cpp csv_output.cpp hdf5_axes.cpp hdf5_layout.cpp hdf5_reader.cpp hdf5_writer.cpp
  shared_file.cpp)
