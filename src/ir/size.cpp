#include "ir/size.h"

namespace plait {

size_t size_of(const Body& body) {
  size_t statements = 0;
  ExprSet nodes;
  walk(body, [&](const Stmt& stmt) {
    ++statements;
    for_each_expr(stmt, [&](const Expr& e) {
      if (e) visit(e, [&](const Expr& node) { return nodes.insert(node).second; });
    });
  });
  return statements + nodes.size();
}

}  // namespace plait
