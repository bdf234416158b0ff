#include "cli/job.h"
#include "report/describe.h"
#include "report/report.h"

namespace plait {

void add_model(Job& job, const std::string& schedule, Reply& reply) {
  const Algorithm algorithm = job.algorithm(job.sizes);
  const Json model = describe_model(algorithm, job.schedule(algorithm, schedule).nests.back().second, job.target, true);
  reply.text += model_text(model);
  reply.fields.emplace_back("model", model);
}

}  // namespace plait
