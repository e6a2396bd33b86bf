// Follows the C++ of a program, and takes the place of its `new_model`. See serving.py.
#undef new_model

#include <cstdint>
#include <cstdio>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

namespace trivet {

using Eigen::VectorXd;
using stan::model::model_base;

// Every form of the density that CmdStan asks for, from the one that has a gradient and drops its constants.
template <bool jacobian, typename Model, typename Point>
stan::scalar_type_t<Point> log_prob(const Model& model, Point& point, std::ostream* messages) {
  const auto level = [&] {
    Eigen::Matrix<stan::math::var, -1, 1> at(point.size());
    for (Eigen::Index i = 0; i < at.size(); ++i) at[i] = point[i];
    Eigen::VectorXi none;
    return model.template log_prob_impl<true, jacobian>(at, none, messages);
  };
  if constexpr (stan::is_var<stan::scalar_type_t<Point>>::value) {
    return level();
  } else {
    stan::math::nested_rev_autodiff nested;
    return level().val();
  }
}

enum Question { UNCONSTRAIN, CONSTRAIN, REPORT, GRADIENT, DENSITY };

template <typename Rng>
VectorXd answer(const model_base& model, std::int64_t question, VectorXd& point, Rng& rng) {
  VectorXd found;
  if (question == UNCONSTRAIN) {
    model.unconstrain_array(point, found, nullptr);
  } else if (question == CONSTRAIN || question == REPORT) {
    model.write_array(rng, point, found, question == REPORT, question == REPORT, nullptr);
  } else {
    Eigen::Matrix<stan::math::var, -1, 1> at = point.cast<stan::math::var>();
    if (question == DENSITY) {
      return VectorXd::Constant(1, model.log_prob_propto(at, nullptr).val());
    }
    stan::math::var level = model.log_prob_propto_jacobian(at, nullptr);
    level.grad();
    found.resize(1 + at.size());
    found[0] = level.val();
    for (Eigen::Index i = 0; i < at.size(); ++i) found[1 + i] = at[i].adj();
  }
  return found;
}

inline void print(const std::vector<std::string>& names) {
  for (const auto& name : names) std::printf("%s ", name.c_str());
  std::printf("\n");
}

// A request is five integers and the points. The reply is a row for each, and then a line on the first failure.
inline void serve(const model_base& model) {
  std::cout << std::flush;
#ifdef _WIN32
  _setmode(0, _O_BINARY);
  _setmode(1, _O_BINARY);
#endif
  std::vector<std::string> own, all, coordinates;
  model.constrained_param_names(own, false, false);
  model.constrained_param_names(all, true, true);
  model.unconstrained_param_names(coordinates, false, false);
  std::printf("\ntrivet is served\n");
  for (const auto& names : {own, all, coordinates}) print(names);
  std::int64_t request[5];
  while (std::fflush(stdout), std::fread(request, sizeof request, 1, stdin) == 1) {
    const auto [question, count, width, answers, seed] = request;
    Eigen::MatrixXd points(width, count);
    if (std::fread(points.data(), sizeof(double), points.size(), stdin) < std::size_t(points.size())) return;
    auto rng = stan::services::util::create_rng(seed, 1);
    std::string failure;
    for (std::int64_t row = 0; row < count; ++row) {
      VectorXd point = points.col(row), found;
      try {
        found = answer(model, question, point, rng);
      } catch (const std::exception& error) {
        if (failure.empty()) failure = error.what();
      }
      stan::math::recover_memory();
      if (found.size() != answers) found = VectorXd::Constant(answers, stan::math::NOT_A_NUMBER);
      std::fwrite(found.data(), sizeof(double), answers, stdout);
    }
    for (char& letter : failure) letter = letter == '\n' ? ' ' : letter;
    std::printf("%s\n", failure.c_str());
  }
}

}  // namespace trivet

// Random numbers in `transformed data` get one seed, or each chain would have a posterior of its own.
stan::model::model_base& new_model(stan::io::var_context& data, unsigned int, std::ostream* messages) {
  auto& model = new_plain_model(data, 1, messages);
  if (std::getenv("TRIVET_SERVE")) {
    trivet::serve(model);
    std::_Exit(0);
  }
  return model;
}
