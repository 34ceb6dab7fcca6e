#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fail.hpp"
#include "hsde/fit.hpp"

namespace hsde::cli {

/// All that the program prints. On any rank but the root it is silent.
class Console {
 public:
  explicit Console(bool is_root);

  /// To standard output.
  void print(std::string_view text);
  /// To standard error.
  void notice(std::string_view text);
  void error(std::string_view text);
  [[nodiscard]] Notify notifier() {
    return [this](const std::string& text) { notice(text); };
  }

  /// A bar on a terminal; in a log, a line now and then.
  void progress(const Progress& now);
  void summary(const Summary& summary);

 private:
  void clear_bar();

  bool is_root_;
  bool on_terminal_;
  bool bar_shown_ = false;
  std::optional<Progress> first_;
  Progress shown_;
  double loss_sum_ = 0, loss_count_ = 0;  // since `shown_`
};

}  // namespace hsde::cli
