// Usage: hsde_epidemic DATA BETA GAMMA
// Fits the SIR model from those starting values. Prints each rate with its standard error, and
// whether the fit converged.

#include "support/epidemic.hpp"

#include <iostream>

#include "hsde/fit.hpp"
#include "hsde/runtime.hpp"

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("Usage: hsde_epidemic DATA BETA GAMMA");
  const hsde::Runtime runtime;
  hsde::Options options = hsde::Epidemic::options(std::stod(argv[2]), std::stod(argv[3]));
  options.data.path = {argv[1]};
  const hsde::Fit fit = hsde::fit(MPI_COMM_SELF, options);
  for (const char* name : {"drift.beta", "drift.gamma"}) {
    std::cout << fit.model.at(name).values[0] << ' '
              << fit.fitted.standard_errors().at(name).values[0] << ' ';
  }
  std::cout << (fit.summary.converged == true) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
