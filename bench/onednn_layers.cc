// oneDNN's layers, on plain arrays. Each function returns a plan for run().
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

dnnl::primitive_attr then(dnnl::algorithm activation) {
  dnnl::post_ops steps;
  steps.append_eltwise(activation, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  return attributes;
}

}  // namespace

// With `blocked`, oneDNN chooses the images' layout too. Every change of layout is part of the plan.
extern "C" void* plan_conv(float* image, float* weights, float* bias, float* out, int n, int h, int w, int c, int f,
                           int window, int stride, int channels_last, int blocked) {
  const Tag given = channels_last != 0 ? Tag::nhwc : Tag::nchw;
  const Tag images = blocked != 0 ? Tag::any : given;
  const memory::dims in_shape = {n, c, h, w};
  const memory::dims out_shape = {n, f, ((h - 1) / stride) + 1, ((w - 1) / stride) + 1};
  const memory::dims padding = {window / 2, window / 2};
  const dnnl::convolution_forward::primitive_desc conv(
      cpu(), kInference, dnnl::algorithm::convolution_auto, layout(in_shape, images),
      layout({f, c, window, window}, Tag::any), layout({f}, Tag::x), layout(out_shape, images), {stride, stride},
      padding, padding, then(dnnl::algorithm::eltwise_relu));
  const memory given_image = view(image, in_shape, given);
  const memory given_weights = view(weights, {f, c, window, window}, channels_last != 0 ? Tag::hwio : Tag::oihw);
  const memory given_out = view(out, out_shape, given);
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

// `kind` is that of `a`, as NumPy names it: floats, or signed or unsigned bytes.
extern "C" void* plan_matmul(void* a, void* b, void* c, int m, int n, int k, int kind) {
  using Type = memory::data_type;
  const bool is_float = kind == 'f';
  const Type bytes = kind == 'u' ? Type::u8 : Type::s8;
  const memory left({{m, k}, is_float ? Type::f32 : bytes, Tag::ab}, cpu(), a);
  const memory right({{k, n}, is_float ? Type::f32 : Type::s8, Tag::ab}, cpu(), b);
  const memory result({{m, n}, is_float ? Type::f32 : Type::s32, Tag::ab}, cpu(), c);
  const dnnl::matmul::primitive_desc product(cpu(), left.get_desc(), right.get_desc(), result.get_desc());
  return new Plan{{dnnl::matmul(product), {{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, result}}}};
}

extern "C" void* plan_dense_gelu(float* x, float* w, float* bias, float* y, int m, int n, int k, int transposed) {
  const Tag weights = transposed != 0 ? Tag::ba : Tag::ab;
  const dnnl::matmul::primitive_desc product(cpu(), layout({m, k}, Tag::ab), layout({k, n}, weights),
                                             layout({1, n}, Tag::ab), layout({m, n}, Tag::ab),
                                             then(dnnl::algorithm::eltwise_gelu_erf));
  return new Plan{{dnnl::matmul(product),
                   {{DNNL_ARG_SRC, view(x, {m, k}, Tag::ab)},
                    {DNNL_ARG_WEIGHTS, view(w, {k, n}, weights)},
                    {DNNL_ARG_BIAS, view(bias, {1, n}, Tag::ab)},
                    {DNNL_ARG_DST, view(y, {m, n}, Tag::ab)}}}};
}

extern "C" void* plan_softmax(float* x, float* y, int rows, int columns) {
  const memory::desc matrix = layout({rows, columns}, Tag::ab);
  const dnnl::softmax_forward::primitive_desc softmax(cpu(), kInference, dnnl::algorithm::softmax_accurate, matrix,
                                                      matrix, 1);
  return new Plan{
      {dnnl::softmax_forward(softmax),
       {{DNNL_ARG_SRC, view(x, {rows, columns}, Tag::ab)}, {DNNL_ARG_DST, view(y, {rows, columns}, Tag::ab)}}}};
}

extern "C" void* plan_layer_norm(float* x, float* gain, float* bias, float* y, int rows, int columns) {
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  const memory::desc matrix = layout({rows, columns}, Tag::ab);
  const dnnl::layer_normalization_forward::primitive_desc norm(cpu(), kInference, matrix, matrix, 1e-5F, flags);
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

// The weights are put in oneDNN's own layout here, and not by the plan.
extern "C" void* plan_prepared_dense(float* x, float* w, float* bias, float* y, int m, int n, int k, int inner_product) {
  const auto plan = [&](const auto& description, const dnnl::primitive& layer, memory given, const memory& offsets) {
    memory packed(description.weights_desc(), cpu());
    dnnl::stream stream(cpu());
    dnnl::reorder(given, packed).execute(stream, given, packed);
    stream.wait();
    return new Plan{{layer,
                     {{DNNL_ARG_SRC, view(x, {m, k}, Tag::ab)},
                      {DNNL_ARG_WEIGHTS, packed},
                      {DNNL_ARG_BIAS, offsets},
                      {DNNL_ARG_DST, view(y, {m, n}, Tag::ab)}}}};
  };
  if (inner_product != 0) {
    const dnnl::inner_product_forward::primitive_desc layer(cpu(), kInference, layout({m, k}, Tag::ab),
                                                            layout({n, k}, Tag::any), layout({n}, Tag::x),
                                                            layout({m, n}, Tag::ab));
    return plan(layer, dnnl::inner_product_forward(layer), view(w, {n, k}, Tag::ba), view(bias, {n}, Tag::x));
  }
  const dnnl::matmul::primitive_desc product(cpu(), layout({m, k}, Tag::ab), layout({k, n}, Tag::any),
                                             layout({1, n}, Tag::ab), layout({m, n}, Tag::ab));
  return plan(product, dnnl::matmul(product), view(w, {k, n}, Tag::ab), view(bias, {1, n}, Tag::ab));
}

// Unsigned times signed bytes, or bf16, into 32 bits. With a window of 0 it is the product of n rows.
extern "C" void* plan_narrow(void* x, void* w, void* y, int n, int side, int c, int f, int window, int is_float) {
  using Type = memory::data_type;
  const Type of_weights = is_float != 0 ? Type::bf16 : Type::s8;
  const bool is_product = window == 0;
  const auto images = [&](int channels, Type type, void* data) {
    return is_product ? memory({{n, channels}, type, Tag::ab}, cpu(), data)
                      : memory({{n, channels, side, side}, type, Tag::nhwc}, cpu(), data);
  };
  const memory source = images(c, is_float != 0 ? Type::bf16 : Type::u8, x);
  const memory result = images(f, is_float != 0 ? Type::f32 : Type::s32, y);
  const memory::dims shape = is_product ? memory::dims{c, f} : memory::dims{f, c, window, window};
  const memory::desc any(shape, of_weights, Tag::any);
  const auto plan = [&](const auto& description) {
    memory given({shape, of_weights, is_product ? Tag::ab : Tag::hwio}, cpu(), w);
    memory packed(description.weights_desc(), cpu());
    dnnl::stream stream(cpu());
    dnnl::reorder(given, packed).execute(stream, given, packed);
    stream.wait();
    return new Plan{
        {dnnl::primitive(description), {{DNNL_ARG_SRC, source}, {DNNL_ARG_WEIGHTS, packed}, {DNNL_ARG_DST, result}}}};
  };
  if (is_product) return plan(dnnl::matmul::primitive_desc(cpu(), source.get_desc(), any, result.get_desc()));
  const memory::dims padding = {window / 2, window / 2};
  return plan(dnnl::convolution_forward::primitive_desc(cpu(), kInference, dnnl::algorithm::convolution_auto,
                                                        source.get_desc(), any, result.get_desc(), {1, 1}, padding,
                                                        padding));
}
