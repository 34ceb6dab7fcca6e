#include <fmt/format.h>

#include <limits>

#include "base/random.hpp"
#include "linalg/eigensolver.hpp"
#include "linalg/factor.hpp"
#include "linalg/product.hpp"
#include "linalg/quadrature.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

template <class T>
class Core : public ::testing::Test {
 protected:
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();
  Samples samples;
};
using Precisions = ::testing::Types<double, float>;
TYPED_TEST_SUITE(Core, Precisions, );

/// A view into the middle of random storage, by rows or by columns.
template <class T>
struct Operand {
  Operand(Samples& samples, Index rows, Index cols, bool transposed)
      : storage(transposed ? Batch<T>(cols + 2, rows + 2) : Batch<T>(rows + 2, cols + 2)),
        whole(transposed ? storage.transposed() : Lanes<T>(storage)),
        view(whole.middle_rows(1, rows).columns(1, cols)) {
    samples.fill<T>(storage);
  }

  Batch<T> storage;
  Lanes<T> whole, view;
};

TYPED_TEST(Core, ProductsMatchEigenAndStayWithinTheirViews) {
  using T = TypeParam;
  for (const Index rows : {1, 2, 3, 4, 7, 8, 15, 43, 131}) {
    const bool in_blocks = rows > 128;
    for (const Index cols : in_blocks ? std::vector{65} : std::vector{1, 2, 3, 4, 5, 6, 11}) {
      for (int variant = 0; variant < 24; ++variant) {
        SCOPED_TRACE(fmt::format("{} x {}, variant {}", rows, cols, variant));
        const Index inner = (in_blocks ? 130 : rows > 8 ? 10 : 1) + (rows + cols + variant / 2) % 6;
        const Operand<T> a(this->samples, rows, inner, (variant & 1) != 0);
        const Operand<T> b(this->samples, inner, cols, (variant & 2) != 0);
        const Operand<T> c(this->samples, rows, cols, (variant & 4) != 0);
        const auto store = static_cast<Store>(variant / 8);
        const Index lane = variant % lanes<T>;

        Matrix expected = lane_of(c.whole, lane);
        const Matrix product = times(lane_of(a.view, lane), lane_of(b.view, lane));
        const auto apply = [&] {
          auto block = expected.block(1, 1, rows, cols);
          if (store == Store::assign) block.setZero();
          block += (store == Store::subtract ? -1 : 1) * product;
        };
        multiply<T>(c.view, a.view, b.view, store);
        apply();
        ASSERT_TRUE(is_close(lane_of(c.whole, lane), expected, 8 * this->epsilon));

        std::vector<T> numbers(rows * inner);
        const auto shared = (variant & 1) != 0
                                ? View<T>::dense(numbers.data(), inner, rows).transposed()
                                : View<T>::dense(numbers.data(), rows, inner);
        for_each_entry(shared, [&](Index i, Index j) { shared(i, j) = a.view(i, j)[lane]; });
        multiply<T>(c.view, shared, b.view, store);
        apply();
        ASSERT_TRUE(is_close(lane_of(c.whole, lane), expected, 8 * this->epsilon));
      }
    }
  }
}

TYPED_TEST(Core, SymmetricProductsFillBothTriangles) {
  using T = TypeParam;
  for (Index dim = 1; dim <= 14; ++dim) {
    const Operand<T> a(this->samples, dim, 5, dim % 2 == 0);
    const Operand<T> c(this->samples, dim, dim, false);
    multiply_symmetric<T>(c.view, a.view, a.view.transposed());
    const Matrix left = lane_of(a.view, 1);
    EXPECT_TRUE(is_close(lane_of(c.view, 1), times(left, left.transpose()), 8 * this->epsilon));
  }
}

TYPED_TEST(Core, LowerProductsSkipOnlyTheZerosOfATriangle) {
  using T = TypeParam;
  for (const Index dim : {1, 5, 12, 13, 38}) {
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
      const Operand<T> a(this->samples, dim, dim, false), b(this->samples, dim, dim, true);
      const Operand<T> c(this->samples, dim, dim, false);
      for_each_entry(b.view, [&](Index i, Index j) {
        if (triangle == Triangle::lower ? i < j : i > j) b.view(i, j) = 0;
      });
      multiply_lower<T>(c.view, a.view, b.view, triangle);
      const Matrix expected = times(lane_of(a.view, 1), lane_of(b.view, 1));
      EXPECT_TRUE(is_close(Matrix(lane_of(c.view, 1).template triangularView<Eigen::Lower>()),
                           Matrix(expected.triangularView<Eigen::Lower>()), 16 * this->epsilon));
    }
  }
}

TYPED_TEST(Core, PackedFactorsUnpackAndInvert) {
  using T = TypeParam;
  const Matrix lower = cholesky(this->samples.covariance(5)).value();
  const Batch<T> packed(triangle_size(5));
  const Batch<T> factor(5, 5);
  const Batch<T> inverse(5, 5);
  set_lanes<T>(packed, to_packed_factor(lower));
  unpack_factor<T>(factor, packed);
  invert_lower<T>(inverse, factor);
  EXPECT_TRUE(is_close(lane_of(factor, 1), lower, 8 * this->epsilon));
  EXPECT_TRUE(
      is_close(times(lane_of(inverse, 1), lower), Matrix::Identity(5, 5), 8 * this->epsilon));
}

constexpr Index kinds_of_matrix = 9;

Matrix awkward_matrix(Samples& samples, Index dim, Index kind) {
  const Vector graded = (Vector::LinSpaced(dim, 0, 1).array() * std::log(1e-12)).exp();
  Matrix a = samples.covariance(dim);
  switch (kind) {
    case 0:
      return Matrix::Identity(dim, dim);
    case 1:
      return a.diagonal().asDiagonal();
    case 2:  // in blocks of three
      return Matrix::NullaryExpr(dim, dim,
                                 [&](Index i, Index j) { return i / 3 == j / 3 ? a(i, j) : 0; });
    case 3:
      return samples.with_spectrum(
          Vector::NullaryExpr(dim, [](Index i) { return i % 2 == 0 ? 1.0 : 3.0; }));
    case 4:
      return samples.with_spectrum(graded);
    case 5:
      return graded.cwiseSqrt().asDiagonal() * a * graded.cwiseSqrt().asDiagonal();
    case 6:
      return 1e-8 * (Matrix::Identity(dim, dim) + 1e-14 * a);
    case 7:
      return 1e8 * a;
    default:
      return a;
  }
}

template <class T>
void expect_decomposition(const Eigensolver<T>& solver, Index lane, const Matrix& a) {
  const double tolerance =
      (8 + 4 * static_cast<double>(a.rows())) * std::numeric_limits<T>::epsilon();
  const Matrix vectors = lane_of(solver.vectors(), lane);
  Vector values = lane_of(solver.values(), lane);
  EXPECT_GT(values.minCoeff(), 0);
  EXPECT_TRUE(is_close(times(vectors, vectors.transpose()), Matrix::Identity(a.rows(), a.rows()),
                       tolerance));
  const Vector expected = principal_axes(a).variances;
  const Matrix rebuilt = times(vectors.transpose(), values.asDiagonal() * vectors);
  EXPECT_TRUE(is_within((rebuilt - a).cwiseAbs().maxCoeff() / expected(0), tolerance));
  std::sort(values.begin(), values.end(), std::greater());
  EXPECT_TRUE(is_close(values, expected, tolerance));
}

TEST(PrincipalAxes, OfALargeMatrixAreCompleteWhateverItsRank) {
  constexpr Index size = 260;
  const Matrix rows = Matrix::Random(9, size);
  const Matrix low_rank = times(rows.transpose(), rows);
  for (const Matrix& a : {low_rank, Matrix(low_rank - 1e-3 * Matrix::Identity(size, size))}) {
    const auto [variances, axes] = principal_axes(a);
    EXPECT_TRUE(std::is_sorted(variances.begin(), variances.end(), std::greater()));
    EXPECT_TRUE(is_close(times(axes, axes.transpose()), Matrix::Identity(size, size), 1e-12));
    EXPECT_TRUE(is_close(times(axes, variances.asDiagonal() * axes.transpose()), a, 1e-12));
  }
}

TYPED_TEST(Core, EigensolverMatchesEigenOnMixedLanes) {
  using T = TypeParam;
  for (Index dim = 1; dim <= 40; ++dim) {
    Eigensolver<T> solver(dim);
    const Batch<T> a(dim, dim);
    for (Index first = 0; first < kinds_of_matrix; first += lanes<T>) {
      std::vector<Matrix> given;
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        given.push_back(awkward_matrix(this->samples, dim, (first + lane) % kinds_of_matrix));
        set_lane<T>(a, lane, given.back().triangularView<Eigen::Lower>());
      }
      solver.decompose(a);
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        SCOPED_TRACE(fmt::format("K = {}, kind {}", dim, (first + lane) % kinds_of_matrix));
        expect_decomposition(solver, lane, given[lane]);
      }
    }
  }
}

TYPED_TEST(Core, EigensolverEndsOnNanAndKeepsItInItsLane) {
  using T = TypeParam;
  Eigensolver<T> solver(6);
  const Batch<T> a(6, 6);
  const Matrix sound = this->samples.covariance(6);
  for (const T bad : {std::numeric_limits<T>::quiet_NaN(), std::numeric_limits<T>::infinity()}) {
    for (const Index column : {1, 4}) {
      set_lanes<T>(a, sound);
      a(4, column).set(0, bad);
      solver.decompose(a);
      EXPECT_FALSE(lane_of(solver.values(), 0).allFinite());
      expect_decomposition(solver, 1, sound);
    }
  }
}

TEST(BorrowedMemory, RoundsAlikeAtAnyAddress) {
  const Numbers values = to_numbers(Vector::LinSpaced(101, 1, 900).array().sin());
  std::vector<Numbers> copies(16, values);
  for (Index shift = 0; shift < std::ssize(copies); ++shift) {
    Numbers& copy = copies[shift];
    EXPECT_EQ(as_vector(copy).sum(), as_vector(values).sum());
    copy.insert(copy.begin(), shift, 0);
    const auto shifted = View<const double>::dense(&copy[shift], 1, std::ssize(values));
    EXPECT_EQ(as_matrix(shifted).sum(), as_vector(values).sum());
  }
}

TYPED_TEST(Core, NormalDrawsHaveTheirMomentsAndNoCorrelationAcrossKeys) {
  using T = TypeParam;
  constexpr Index count = 1 << 14;
  constexpr Index dim = 5;  // two blocks of random words, and half a pair
  Matrix z(count, 8 * dim);
  const Batch<T> column(dim);
  for (Index first = 0; first < count; first += lanes<T>) {
    for (Index key = 0; key < 8; ++key) {  // Each but the first changes one part of the key.
      Draws<T> draws{key == 1 ? 1 : key == 2 ? std::int64_t{1} << 32 : 0, key == 3 ? 1 : 0};
      draws.sample.fill(key == 4 ? 1 : 0);
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        draws.unit[lane] = static_cast<std::uint32_t>(2 * (first + lane) + (key == 5 ? 1 : 0));
      }
      draws.normal(key == 6 ? Purpose::coefficients : Purpose::scoring, key == 7 ? 1 : 0, column);
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        z.block(first + lane, key * dim, 1, dim) = lane_of(column, lane).transpose();
      }
    }
  }
  const auto n = static_cast<double>(z.size());
  EXPECT_NEAR(z.mean(), 0, 4 * std::sqrt(1 / n));
  EXPECT_NEAR(z.array().square().mean(), 1, 4 * std::sqrt(2 / n));
  EXPECT_NEAR(z.array().cube().mean(), 0, 4 * std::sqrt(15 / n));
  EXPECT_NEAR(z.array().square().square().mean(), 3, 4 * std::sqrt(96 / n));
  for (const Matrix& unit : {z, Matrix((z.array().square() - 1) / std::sqrt(2.0))}) {
    Matrix correlation = times(unit.transpose(), unit) / count;
    correlation.diagonal().setZero();
    EXPECT_LT(correlation.cwiseAbs().maxCoeff(), 4.5 / std::sqrt(count));
  }
}

TYPED_TEST(Core, DrawsDependOnTheKeyAndNotOnTheLaneOrPrecision) {
  using T = TypeParam;
  Draws<double> first{9, 4};
  first.unit[0] = 77;
  Draws<T> second{9, 4};
  second.unit.back() = 77;
  const Batch<double> expected(7);
  const Batch<T> actual(7);
  first.normal(Purpose::scoring, 2, expected);
  second.normal(Purpose::scoring, 2, actual);
  EXPECT_TRUE(is_close(lane_of(actual, lanes<T> - 1), lane_of(expected, 0), 32 * this->epsilon));
  EXPECT_EQ(second.uniform(Purpose::time)[lanes<T> - 1],
            static_cast<T>(uniform(9, Purpose::time, 4, 77)));
}

double moment(const Quadrature& rule, int order) {
  return as_vector(rule.weights).dot(as_vector(rule.nodes).array().pow(order).matrix());
}

TEST(Quadrature, IsExactToItsDegreeAndNoFurther) {
  for (int nodes = 1; nodes <= 10; ++nodes) {
    const Quadrature lobatto = gauss_lobatto(nodes + 1);
    const Quadrature hermite = gauss_hermite(nodes);
    double normal = 1;  // (order - 1)!!
    for (int order = 0; order < 2 * nodes; order += 2) {
      EXPECT_TRUE(is_close(moment(lobatto, order), 1.0 / (order + 1), 1e-13));
      EXPECT_TRUE(is_close(moment(lobatto, order + 1), 1.0 / (order + 2), 1e-13));
      EXPECT_TRUE(is_close(moment(hermite, order), normal, 1e-12));
      normal *= order + 1;
      EXPECT_TRUE(is_within(std::abs(moment(hermite, order + 1)) / normal, 1e-12));
    }
    EXPECT_FALSE(is_close(moment(lobatto, 2 * nodes), 1.0 / (2 * nodes + 1), 1e-12));
    EXPECT_FALSE(is_close(moment(hermite, 2 * nodes), normal, 1e-3));
  }
}

}  // namespace
}  // namespace hsde
