#include "filter/path_score.hpp"

namespace hsde {

PathScore::PathScore(ModelKernels<double>& model, std::span<const Index> entries)
    : model_(&model),
      entries_(entries),
      inputs_(model.model->inputs()),
      gradient_(size()),
      identity_(model.model->dim(), model.model->dim()),
      states_bar_(identity_.rows, 3),
      point_(identity_.rows),
      point_bar_(identity_.rows),
      y_(model.model->channels()) {
  const Index dim = identity_.rows;
  set_identity(identity_);
  for (Remainder& remainder : remainders_)
    remainder = {model.drift(JetShape::values(1)), Batch<double>(dim), Batch<double>(dim)};
  for (auto* column : {&kicked_, &kicked_bar_, &middle_bar_, &error_, &pull_})
    *column = Batch<double>(dim);
}

void PathScore::forward(Remainder& remainder, const Piece& piece) {
  for (Index k = 0; k < error_.rows; ++k) remainder.value(k) = -piece.drift.offset(k);
  multiply(remainder.value, view_of(piece.drift.matrix), remainder.state, Store::subtract);
  remainder.kernel->forward({remainder.state, piece.middle(), inputs_}, remainder.value);
}

// `value` holds its own gradient.
void PathScore::backward(Remainder& remainder, const Piece& piece, Lanes<double> state_bar) {
  remainder.kernel->backward(remainder.value, state_bar);
  multiply(state_bar, view_of(piece.drift.matrix).transposed(), remainder.value, Store::subtract);
}

// As G becomes (I + E) G, so does the root of the move's covariance.
void PathScore::add_move(const AffineMap& mean, const Matrix& precision, ConstLanes<double> from,
                         ConstLanes<double> to, Lanes<double> from_bar, Lanes<double> to_bar) {
  for (Index k = 0; k < error_.rows; ++k) error_(k) = to(k) - mean.offset(k);
  multiply(error_, view_of(mean.matrix), from, Store::subtract);
  multiply(pull_, view_of(precision), error_);
  add(to_bar, pull_);
  multiply(from_bar, view_of(mean.matrix).transposed(), pull_, Store::subtract);
  model_->diffusion.add_gradient(-1, pull_, error_);
}

void PathScore::add_piece(const Piece& piece, const Matrix& precision,
                          const std::array<ConstLanes<double>, 3>& states) {
  auto& [first, second] = remainders_;
  piece.forcing.load(piece.middle(), inputs_);
  assign(first.state, states[1]);
  forward(first, piece);
  assign(second.state, states[1]);
  add(second.state, first.value, piece.length / 2);
  forward(second, piece);
  assign(kicked_, states[1]);
  add(kicked_, second.value, piece.length);

  for (auto* bar : {&states_bar_, &kicked_bar_, &middle_bar_}) fill(*bar, 0);
  add_move(piece.half.mean, precision, kicked_, states[2], kicked_bar_, states_bar_.column(2));
  assign(second.value, kicked_bar_, piece.length);
  backward(second, piece, middle_bar_);
  assign(first.value, middle_bar_, piece.length / 2);
  add(kicked_bar_, middle_bar_);
  backward(first, piece, kicked_bar_);
  assign(states_bar_.column(1), kicked_bar_);
  add_move(piece.half.mean, precision, states[0], states[1], states_bar_.column(0),
           states_bar_.column(1));
}

// A path's fine wiggles tell G all but exactly, so their score would be all noise. They are
// therefore stretched along with G, about the chord of the leg. That changes no mean.
void PathScore::add_leg(const Leg& leg, const TrialRows& trial,
                        std::span<const Batch<double>> trail, Lanes<double> scores) {
  std::vector<Matrix> precisions;
  double length = 0;
  for (const GuidedPiece& guided : leg.pieces) {
    const Matrix inverse = lower_inverse(guided.tilts[0].root);
    precisions.push_back(product(inverse.transpose(), inverse));
    length += guided.piece.length;
  }
  trial.load(leg.row, y_);
  model_->take_lane_gradients(entries_, gradient_);  // that the guide has left
  for (Index j = 0; j < scores.cols; ++j) {
    const ConstLanes<double> start = trail.front().column(j);
    const ConstLanes<double> end = trail.back().column(j);
    for (std::size_t p = 0; p < leg.pieces.size(); ++p) {
      const Piece& piece = leg.pieces[p].piece;
      const std::array<ConstLanes<double>, 3> states{
          trail[2 * p].column(j), trail[2 * p + 1].column(j), trail[2 * p + 2].column(j)};
      add_piece(piece, precisions[p], states);
      for (Index n = 0; n < 3; ++n) {
        const double along =
            (piece.start - leg.pieces[0].piece.start + piece.length * static_cast<double>(n) / 2) /
            length;
        for (Index k = 0; k < start.rows; ++k)
          error_(k) = states[n](k) - (1 - along) * start(k) - along * end(k);
        model_->diffusion.add_gradient(1, states_bar_.column(n), error_);
      }
    }
    // Each move has a determinant, and each stretched state takes one back.
    if (!leg.pieces.empty()) model_->diffusion.add_gradient(1, identity_, identity_);
    assign(point_.mean, end);
    model_->likelihood->expected_loss(point_, y_, &point_bar_);
    model_->take_lane_gradients(entries_, gradient_);
    add(scores.column(j), gradient_);
  }
}

}  // namespace hsde
