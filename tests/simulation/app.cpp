#include "tests/simulation/app.hpp"

#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {

App::App(World& world, Host& host, const std::string& name)
    : world_(world),
      host_(host),
      abilities_{.borrows = !world.dice.one_in(3), .uses_style = !world.dice.one_in(5)},
      client_(world.new_client(world.dice.one_in(4) ? "uid 2" : "uid 1")),
      name_(name) {
  abilities_.has_any_key = abilities_.uses_style && !world.dice.one_in(3);
  for (const std::string& other : world.scenario.names) {
    const bool is_of_its_generator = split_name(other).generator == split_name(name).generator;
    if (other == name || (abilities_.has_any_key && is_of_its_generator)) names_.push_back(other);
  }
  world_.after(world_.dice.between(0ms, 1s), [this] { call(); });
}

Abilities App::abilities() const {
  return {abilities_.borrows, abilities_.uses_style,
          abilities_.has_any_key && !split_name(name_).key.empty()};
}

bool App::is_keyed() const {
  return abilities().has_any_key || (style_ != nullptr && style_->text == IdStyle::Text::serial);
}

void App::call() {
  if (!world_.faults_on) return;
  Dice& dice = world_.dice;
  if (calls_left_ == 0) {
    calls_left_ = 1 + dice.below(24);
    pace_ = dice.pick({0ms, 0ms, 3ms, 100ms});
    if (dice.one_in(3)) name_ = names_[dice.below(names_.size())];
    return world_.after(dice.between(0ms, dice.pick<Millis>({300ms, 4s})), [this] { call(); });
  }
  --calls_left_;
  called_at_ = world_.time;
  OfName& own = of_name_[name_];
  if (const Run run = own.buffer.take(style_, 1, coarse_now()); run.count > 0) return give(run.first);
  own.last_batch.used -= own.buffer.close();
  count_ = std::exchange(own.last_batch, {}).next_size(world_.time);
  take_lent();
}

void App::take_lent() {
  const config::Generator* generator = host_.generator(name_);
  if (std::exchange(pages_order_number_, host_.order_number) != host_.order_number) pages_.reset();
  const auto found = is_keyed() ? places_->find(key()) : std::nullopt;
  const bool has_word =
      is_keyed() ? found && found->has_place() && found->style() == style_ : may_take_own_word_;
  if (!pages_ || generator == nullptr || !has_word) return refill();
  asked_at_ = coarse_now();
  const std::uint32_t wanted = found ? 1 : world_.dice.pick({1U, count_});
  go_on_taking(
      std::make_shared<SuspendableTake>(pages_, loan_.borrower, wanted, found ? found->place() : PlaceNote{},
                                        found ? found->highest() : 0),
      {.generator = *generator, .process_number = host_.process_number, .style = *style_},
      host_.order_number);
}

void App::go_on_taking(const std::shared_ptr<SuspendableTake>& taking, const Checker::LentCall& lent_call,
                       std::size_t order_number) {
  // An admin who makes a host forget its IDs stops the programs that are about to use one.
  if (host_.order_number != order_number) return refill();
  Dice& dice = world_.dice;
  const std::size_t steps =
      dice.one_in(6) ? dice.below(taking->steps_before_swap() + 1) : SuspendableTake::to_the_end;
  const std::optional<Run> run = taking->go_on(world_.clocks_of(host_).wall, steps);
  if (!run) {
    // The longest pause lets an idle key's place go to another.
    return world_.after(
        dice.between(0ms, dice.pick<Millis>({2ms, 2ms, 100ms, taking->is_of_a_place() ? 12s : 5s})),
        [=, this, had_place = !taking->has_lost_its_place()] {
          if (had_place && taking->has_lost_its_place()) ++world_.checker.places_lost_in_a_take;
          go_on_taking(taking, lent_call, order_number);
        });
  }
  if (run->count == 0) return refill();
  world_.note(host_, name_, " lends ", run->count, " from ", run->first);
  Checker::LentCall timed = lent_call;
  timed.wall = taking->time_read();
  world_.checker.on_lent(host_, name_, *run, timed);
  if (const auto found = is_keyed() ? places_->find(key()) : std::nullopt) {
    found->raise_highest(run->last());
    ++world_.checker.placed_ids;
  }
  keep(*run, is_keyed() ? 0ms : loan_.prefetch);
}

void App::refill() {
  asked_at_ = coarse_now();
  world_.ask(host_, client_, core::Next{.name = name_, .count = count_, .abilities = abilities()},
             [this](const std::optional<core::Reply>& reply) { on_reply(reply); });
}

void App::on_reply(const std::optional<core::Reply>& reply) {
  if (!reply) return refill();
  const auto* grant = std::get_if<Grant>(&*reply);
  if (grant == nullptr) return world_.after(100ms, [this] { call(); });
  style_ = styles_.keep(style_of(grant->form, grant->text, grant->run.first));
  if (grant->loan) {
    loan_ = *grant->loan;
    pages_ = host_.machine.pages->find(loan_.pages);
  }
  may_take_own_word_ = !is_keyed() || (may_take_own_word_ && !grant->loan);

  const bool has_place = grant->place.tenancy != 0;
  if (has_place && grant->run.count == 1) {
    places_->remember(key(), grant->place, style_, grant->run);
  } else if (const auto found = places_->find(key())) {
    found->forget_place();
  }
  keep(grant->run, grant->window);
  if (has_place) of_name_[name_].last_batch.window = 0ms;
}

void App::keep(const Run& run, Millis window) {
  OfName& own = of_name_[name_];
  own.granted_at = world_.time;
  own.last_batch = {run.count, called_at_, window};
  own.buffer.publish({run.at(1), run.stride, run.count - 1}, style_, asked_at_ + window);
  give(run.first);
}

void App::give(std::uint64_t id) {
  OfName& own = of_name_[name_];
  if (std::exchange(own.order_number, host_.order_number) != host_.order_number) own.last.reset();
  // A serial's numbers start again when the length of its periods changes.
  const bool may_fall = name_ == "own" && world_.scenario.own_is_serial;
  if (!may_fall && own.last >= id)
    throw Violation(cat("not ordered: a handle of ", name_, " gave ", id, " after ", *own.last));
  own.last = id;
  // "own" has its type's default; the clocks' drift stretches a window by up to 1 ms.
  const Millis prefetch = name_ == "own" ? 10ms : parse_duration(world_.scenario.prefetch);
  if (world_.time - own.granted_at > prefetch + kernel_tick + 1ms)
    throw Violation(cat("not fresh: ", name_, " outstayed its window"));
  if (!may_fall) world_.checker.on_returned(host_, name_, id, called_at_, world_.time, prefetch);
  world_.after(pace_, [this] { call(); });
}

}  // namespace idmint::sim
