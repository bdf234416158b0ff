// oneDNN's convolution, softmax and layer normalisation, on plain arrays. Each function returns a plan for run().
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Plan = std::vector<std::pair<dnnl::primitive, std::unordered_map<int, memory>>>;

constexpr auto kInference = dnnl::prop_kind::forward_inference;

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

memory::desc layout(const memory::dims& extents, Tag tag) { return {extents, memory::data_type::f32, tag}; }
memory view(float* data, const memory::dims& extents, Tag tag) { return {layout(extents, tag), cpu(), data}; }

void add_copy(Plan& plan, const memory& from, const memory& to) {
  if (from != to) plan.push_back({dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}});
}

memory laid_out_as(const memory& given, const memory::desc& wanted) {
  return given.get_desc() == wanted ? given : memory(wanted, cpu());
}

}  // namespace

// With `blocked`, oneDNN chooses the images' layout too. Every change of layout is part of the plan.
extern "C" void* plan_conv(float* image, float* weights, float* bias, float* out, int h, int w, int c, int f,
                           int blocked) {
  const Tag images = blocked != 0 ? Tag::any : Tag::nhwc;
  dnnl::post_ops relu;
  relu.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(relu);
  const dnnl::convolution_forward::primitive_desc conv({kInference,
                                                        dnnl::algorithm::convolution_auto,
                                                        layout({1, c, h, w}, images),
                                                        layout({f, c, 3, 3}, Tag::any),
                                                        layout({f}, Tag::x),
                                                        layout({1, f, h, w}, images),
                                                        {1, 1},
                                                        {1, 1},
                                                        {1, 1}},
                                                       attributes, cpu());
  const memory given_image = view(image, {1, c, h, w}, Tag::nhwc);
  const memory given_weights = view(weights, {f, c, 3, 3}, Tag::hwio);
  const memory given_out = view(out, {1, f, h, w}, Tag::nhwc);
  const memory source = laid_out_as(given_image, conv.src_desc());
  const memory packed = laid_out_as(given_weights, conv.weights_desc());
  const memory result = laid_out_as(given_out, conv.dst_desc());
  auto* plan = new Plan;
  add_copy(*plan, given_image, source);
  add_copy(*plan, given_weights, packed);
  plan->push_back({dnnl::convolution_forward(conv),
                   {{DNNL_ARG_SRC, source},
                    {DNNL_ARG_WEIGHTS, packed},
                    {DNNL_ARG_BIAS, view(bias, {f}, Tag::x)},
                    {DNNL_ARG_DST, result}}});
  add_copy(*plan, result, given_out);
  return plan;
}

extern "C" void* plan_softmax(float* x, float* y, int rows, int columns) {
  const dnnl::softmax_forward::primitive_desc softmax({kInference, layout({rows, columns}, Tag::ab), 1}, cpu());
  return new Plan{
      {dnnl::softmax_forward(softmax),
       {{DNNL_ARG_SRC, view(x, {rows, columns}, Tag::ab)}, {DNNL_ARG_DST, view(y, {rows, columns}, Tag::ab)}}}};
}

extern "C" void* plan_layer_norm(float* x, float* gain, float* bias, float* y, int rows, int columns) {
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  const dnnl::layer_normalization_forward::primitive_desc norm(
      {kInference, layout({rows, columns}, Tag::ab), 1e-5F, flags}, cpu());
  return new Plan{{dnnl::layer_normalization_forward(norm),
                   {{DNNL_ARG_SRC, view(x, {rows, columns}, Tag::ab)},
                    {DNNL_ARG_SCALE, view(gain, {columns}, Tag::x)},
                    {DNNL_ARG_SHIFT, view(bias, {columns}, Tag::x)},
                    {DNNL_ARG_DST, view(y, {rows, columns}, Tag::ab)}}}};
}

extern "C" void run(const void* plan, int calls) {
  static dnnl::stream stream(cpu());
  for (int i = 0; i < calls; ++i) {
    for (const auto& [primitive, arguments] : *static_cast<const Plan*>(plan)) primitive.execute(stream, arguments);
  }
  stream.wait();
}
