#include "server/dashboard.h"

#include "base/text.h"
#include "server/cluster_views.h"
#include "server/job_views.h"
#include "server/router_view.h"
#include "web/web_files.h"

namespace wattle {
namespace {

Page web_page(const char* type, std::string_view body) {
  return {
      .content_type = std::string(type) + "; charset=utf-8",
      .body = std::string(body),
      .headers = {{"Content-Security-Policy",
                   "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"},
                  {"X-Content-Type-Options", "nosniff"},
                  {"Cache-Control", "no-cache"},
                  {"Vary", "Accept"}}};
}

Route file_route(const char* path, const char* type, std::string_view body) {
  return {"GET", path, Access::kReader, [=](const Call&) { return web_page(type, body); }};
}

}  // namespace

Dashboard::Dashboard(Loop& loop, const PowerService& power, DemoDriver* demo,
                     std::string router_url)
    : loop_(loop),
      demo_(demo),
      router_url_(std::move(router_url)),
      observatory_(journal_, power),
      cache_(loop) {
  loop.core().add(journal_);
  loop.core().add(observatory_);
  if (demo != nullptr) observatory_.measure_with([demo] { return demo->slowdown(); });
}

void Dashboard::add_to(Routes& routes) {
  Route& front = *std::ranges::find(routes, "/", &Route::path);
  front.answer = [text = front.answer](const Call& call) {
    return wants_html(call) ? web_page("text/html", web::dashboard_page()) : text(call);
  };
  routes.push_back(file_route("/chart.js", "text/javascript", web::chart_library()));
  routes.push_back(file_route("/dashboard.js", "text/javascript", web::dashboard_script()));
  routes.push_back(file_route("/style.css", "text/css", web::style()));
  routes.push_back(file_route("/v1/openapi.yaml", "application/yaml", web::openapi()));
  add_api(routes);
}

void Dashboard::add_api(Routes& routes) {
  const auto add = [&](const char* path, const PageCache::Make& make) {
    routes.push_back({"GET", path, Access::kReader,
                      [this, make](const Call& call) { return cache_.answer(call, make); }});
  };
  add("/v1/overview", [this](const Call&) {
    Value view = overview_view(loop_.core(), loop_.driver().status(), observatory_);
    view.add("demo_speed", demo_ == nullptr ? Value() : Value(demo_->speed()));
    return view;
  });
  for (const auto& [path, view] : {std::pair("/v1/layout", &layout_view),
                                   {"/v1/nodes", &nodes_view},
                                   {"/v1/feeds", &feeds_view},
                                   {"/v1/findings", &findings_view}})
    add(path, [this, make = view](const Call&) { return make(loop_.core(), observatory_); });
  const auto jobs = [this](const Call& call) { return jobs_view(loop_, observatory_, call); };
  add("/v1/jobs", jobs);
  add("/v1/job",
      [this](const Call& call) { return job_view(loop_, observatory_, call.parameter("name")); });
  const auto csv = [this, jobs](const Call& call) {
    Page page = cache_.answer(call, jobs);
    if (page.status != 200) return page;
    return Page{.content_type = "text/csv; charset=utf-8",
                .body = jobs_csv(parse_json(page.body)),
                .headers = {{"Content-Disposition", "attachment; filename=jobs.csv"}}};
  };
  routes.push_back({"GET", "/v1/jobs.csv", Access::kReader, csv});
  routes.push_back({"GET", "/v1/router", Access::kReader,
                    [this](const Call&) { return json_page(router_view(router_url_)); }});
  routes.push_back({"POST", "/v1/jobs", Access::kOperator,
                    on_loop(loop_, [this](const Call& call) { return submit(call); })});
}

Page Dashboard::submit(const Call& call) {
  if (demo_ == nullptr)
    throw InputError("only wattle serve --demo takes jobs", "submit to Kubernetes or Slurm");
  const Value job = json_body(call, R"(write it like {"gpus": 8})");
  return json_page(job_view(loop_, observatory_, demo_->submit(job)));
}

}  // namespace wattle
