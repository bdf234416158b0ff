// Turns a kernel's statements into the algorithm's.
#pragma once

#include <set>

#include "lang/checker.h"
#include "lang/elaborate.h"

namespace plait {

inline bool passes_by_value(const syntax::Declaration& input) { return input.extents.empty() && !input.inout; }

class Elaborator : Checker {
 public:
  using Checker::Checker;

  Algorithm run(const syntax::Kernel& kernel, const SizeValues& known);

 private:
  // What belongs to one use of a kernel.
  struct Frame {
    std::string prefix;
    size_t depth = 0;  // of instances
    std::set<std::string> labels;
    std::map<std::string, int> assignments;  // the unlabelled ones, by array
    std::set<std::string> views;             // those that its own text makes
    Expr going;                              // the flag of the innermost loop, if that has a break
  };
  // A size, and the extent of an input that is factor * size + offset.
  struct NewSize {
    std::string name;
    size_t input = 0;
    size_t dimension = 0;
    int64_t factor = 1;
    int64_t offset = 0;
  };

  // elaborate_arguments.cpp
  void add_size(Size size, Scope& scope);
  // `action` must define the size in `scope`.
  void for_each_new_size(const syntax::Kernel& kernel, const Scope& scope,
                         const std::function<void(const NewSize&)>& action);
  void declare_parameters(const syntax::Kernel& kernel, Scope& scope);
  void declare_parameter(const syntax::Declaration& declared, BufferKind kind, Scope& scope);
  View declare_array(const syntax::Declaration& declared, BufferKind kind, const std::string& name, const Scope& scope);
  Expr extent(const syntax::Term& term, const Scope& scope, bool may_use_loops);

  // elaborate.cpp. Statements return the condition under which they leave the loop around them.
  void body(const syntax::Kernel& kernel, const Scope& arguments, const std::string& name);
  Expr block(const std::vector<syntax::Statement>& statements, const Scope& outer, bool top_level = false);
  Expr statement(const syntax::Statement& s, Scope& scope);
  void requirement(const syntax::Statement& s, const Scope& scope);
  void check_as_it_runs(const Expr& condition, const std::string& message, const Span& where);
  void let(const syntax::Statement& s, Scope& scope);
  void counted_loop(const syntax::Statement& s, const Scope& scope);
  void endless_loop(const syntax::Statement& s, const Scope& scope);
  Expr new_flag(const Span& where, bool first_value);
  void set_flag(const Expr& flag, const Expr& value, const Span& where);
  Expr branch(const syntax::Statement& s, const Scope& scope);

  // elaborate_assignments.cpp
  struct Write {
    std::string stage;
    Expr target;
    Expr value;
  };
  View writable(const syntax::Term& place, const Scope& scope) const;
  std::string stage_name(const std::string& label, const std::string& array, const Span& where);
  std::vector<Range> implicit_loops(const syntax::Term& place, const Exprs& extents, const Scope& outer, Scope& inner);
  View var(const syntax::Statement& s, const Scope& scope);
  void assignment(const syntax::Statement& s, const Scope& scope);
  void assign_one(Statement statement, const Expr& target, const syntax::Statement& s, const Scope& scope);
  void assign_reduction(Statement statement, const Expr& target, const Reduced& reduced);
  void assign_several(const std::vector<Range>& own, const std::vector<View>& views, const std::vector<Exprs>& targets,
                      const syntax::Statement& s, const Scope& scope);
  void write_together(const std::vector<Range>& loops, std::vector<Write> writes, const Span& where);
  void note_reduction(Statement& statement) const;
  [[nodiscard]] bool reads_array_of(const Expr& e, const Expr& target) const;
  [[nodiscard]] Expr through_own_views(const Expr& e) const;
  void forbid_other_cells(size_t first, const std::vector<Range>& own, const View& view, const Expr& target,
                          const std::string& name) const;

  // elaborate_views.cpp
  // `taker` says in an error who wants it.
  View view_of(const syntax::Term& term, const Scope& scope, const std::string& name, const std::string& taker);
  Expr slice_end(const syntax::Term& end, const Scope& scope);
  View sliced(const syntax::Term& term, const Scope& scope, const std::string& name, const std::string& taker);
  View reshaped(const View& base, const syntax::Term& term, const Scope& scope, const std::string& name);
  View transposed(const View& base, const syntax::Term& term, const Scope& scope, const std::string& name);
  View add_view(const std::string& name, const Span& where, const View& base, const Exprs& extents, bool is_whole,
                const std::function<Exprs(const Exprs& point)>& cell);
  void require_equal(const Expr& a, const Expr& b, const std::string& message, const Span& where);

  // elaborate_instances.cpp
  [[nodiscard]] bool is_instance(const syntax::Statement& s, const Scope& scope) const;
  void instance(const syntax::Statement& s, const Scope& scope);
  View array_argument(const syntax::Term& actual, const syntax::Declaration& formal, bool written, const Scope& scope);
  Value scalar_argument(const syntax::Term& actual, const syntax::Declaration& formal, const Scope& scope);
  void match_arrays(const std::vector<const syntax::Declaration*>& formals, const Scope& inner,
                    const std::string& instance, const Span& where);
  void require_apart(const View& a, const View& b, const std::string& message, const Span& where);
  [[nodiscard]] const std::string& array_behind(const std::string& buffer) const;

  SizeValues known_;
  Frame frame_;
  ExprMap<Expr> slice_ends_;  // in the present statement
};

}  // namespace plait
