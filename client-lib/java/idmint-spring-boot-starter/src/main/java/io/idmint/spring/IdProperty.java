package io.idmint.spring;

import io.idmint.IdSource;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import org.springframework.util.ReflectionUtils;

/** A property with {@link IdMintId}. For every framework, this says whether it has an ID yet, and gives the next. */
final class IdProperty {
    private static final UUID NIL = new UUID(0, 0);

    /** An instance of each class as its constructor leaves it, which shows the class's own way to say "no ID yet". */
    private static final ClassValue<Optional<Object>> BLANKS = new ClassValue<>() {
        @Override
        protected Optional<Object> computeValue(Class<?> type) {
            try {
                return Optional.of(ReflectionUtils.accessibleConstructor(type).newInstance());
            } catch (ReflectiveOperationException needsArguments) {
                return Optional.empty();
            }
        }
    };

    private final Member member;
    private final IdSource source;
    private final Function<IdSource, Object> call;

    /** The member is a field or a getter. Its type is given, since the member's own may be a type parameter. */
    IdProperty(IdMintId annotation, Member member, Class<?> type, IdSources sources) {
        this.member = member;
        call = IdTypes.callFor(type, member.getDeclaringClass());
        source = sources.get(annotation);
        ((AccessibleObject) member).setAccessible(true);
    }

    /** Returns whether the value is a common way to say "no ID yet", in any class. */
    static boolean isPlaceholder(Object value) {
        if (value instanceof Number number) {
            return number.doubleValue() == 0 || number.doubleValue() == -1;
        }
        return value == null || NIL.equals(value) || value instanceof String text && text.isBlank();
    }

    /** Returns whether the value, in an instance of that class, stands for no ID. */
    boolean isUnset(Class<?> owner, Object value) {
        return isPlaceholder(value) || isInitial(owner, value);
    }

    boolean isUnsetIn(Object owner) {
        return isUnset(owner.getClass(), read(owner));
    }

    /** Returns whether the class's constructor with no arguments gives the property that value. */
    boolean isInitial(Class<?> owner, Object value) {
        return isIn(owner)
                && BLANKS.get(owner).map(this::read).filter(value::equals).isPresent();
    }

    boolean isIn(Class<?> owner) {
        return member.getDeclaringClass().isAssignableFrom(owner);
    }

    Object read(Object owner) {
        return member instanceof Field field
                ? ReflectionUtils.getField(field, owner)
                : ReflectionUtils.invokeMethod((Method) member, owner);
    }

    Object next() {
        return call.apply(source);
    }
}
