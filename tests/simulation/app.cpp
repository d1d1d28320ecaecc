#include "tests/simulation/app.hpp"

#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {

App::App(World& world, Host& host, std::string name)
    : world_(world),
      host_(host),
      name_(std::move(name)),
      can_borrow_(!world.dice.one_in(3)),
      client_(world.new_client(world.dice.one_in(4) ? "uid 2" : "uid 1")) {
  world_.after(world_.dice.between(0ms, 1s), [this] { call(); });
}

void App::call() {
  if (!world_.faults_on) return;
  if (calls_left_ == 0) {
    calls_left_ = 1 + world_.dice.below(24);
    pace_ = world_.dice.pick({0ms, 0ms, 3ms, 100ms});
    return world_.after(world_.dice.between(0ms, world_.dice.pick<Millis>({300ms, 4s})), [this] { call(); });
  }
  --calls_left_;
  called_at_ = world_.time;
  if (const Run run = buffer_.take(buffer_.form(), 1, coarse_now()); run.count > 0) return give(run.first);
  count_ = batch_.next(world_.time, buffer_.close());
  take_lent();
}

void App::take_lent() {
  const config::Generator* generator = host_.generator(name_);
  if (std::exchange(pages_order_number_, host_.order_number) != host_.order_number) pages_.reset();
  if (!pages_ || generator == nullptr) return refill();
  asked_at_ = coarse_now();
  go_on_taking(std::make_shared<SuspendableTake>(pages_, loan_.borrower, world_.dice.one_in(2) ? count_ : 1),
               {*generator, host_.process_number}, host_.order_number);
}

void App::go_on_taking(const std::shared_ptr<SuspendableTake>& taking, const Checker::LentCall& lent_call,
                       std::size_t order_number) {
  // An admin who makes a host forget its IDs stops the programs that are about to use one.
  if (host_.order_number != order_number) return refill();
  Dice& dice = world_.dice;
  const std::size_t steps =
      dice.one_in(6) ? dice.below(SuspendableTake::steps_before_swap + 1) : SuspendableTake::to_the_end;
  const std::optional<Run> run = taking->go_on(world_.clocks_of(host_).wall, steps);
  if (!run) {
    return world_.after(dice.between(0ms, dice.pick<Millis>({2ms, 2ms, 100ms, 5s})),
                        [=, this] { go_on_taking(taking, lent_call, order_number); });
  }
  if (run->count == 0) return refill();
  world_.note(host_, name_, " lends ", run->count, " from ", run->first);
  world_.checker.on_lent(host_, name_, *run,
                         {lent_call.generator, lent_call.process_number, taking->time_read()});
  on_granted({*run, loan_.prefetch, pages_->terms.shape.form});
}

void App::refill() {
  asked_at_ = coarse_now();
  world_.ask(host_, client_, core::Next{.name = name_, .count = count_, .can_borrow = can_borrow_},
             [this](const std::optional<core::Reply>& reply) { on_reply(reply); });
}

void App::on_reply(const std::optional<core::Reply>& reply) {
  if (!reply) return refill();
  const auto* grant = std::get_if<Grant>(&*reply);
  if (grant == nullptr) return world_.after(100ms, [this] { call(); });
  if (grant->loan) {
    loan_ = *grant->loan;
    pages_ = host_.machine.pages->find(loan_.pages);
  }
  on_granted(*grant);
}

void App::on_granted(const Grant& grant) {
  granted_at_ = world_.time;
  batch_.on_granted(grant.run.count, grant.window);
  buffer_.publish({grant.run.at(1), grant.run.stride, grant.run.count - 1}, grant.form,
                  asked_at_ + grant.window);
  give(grant.run.first);
}

void App::give(std::uint64_t id) {
  if (std::exchange(order_number_, host_.order_number) != host_.order_number) last_.reset();
  // A serial's numbers start again when the length of its periods changes.
  const bool may_fall = name_ == "own" && world_.scenario.own_is_serial;
  if (!may_fall && last_ >= id)
    throw Violation(cat("not ordered: a handle of ", name_, " gave ", id, " after ", *last_));
  last_ = id;
  // "own" has its type's default; the clocks' drift stretches a window by up to 1 ms.
  const Millis prefetch = name_ == "own" ? 10ms : parse_duration(world_.scenario.prefetch);
  if (world_.time - granted_at_ > prefetch + kernel_tick + 1ms)
    throw Violation(cat("not fresh: ", name_, " outstayed its window"));
  if (!may_fall) world_.checker.on_returned(host_, name_, id, called_at_, world_.time, prefetch);
  world_.after(pace_, [this] { call(); });
}

}  // namespace idmint::sim
