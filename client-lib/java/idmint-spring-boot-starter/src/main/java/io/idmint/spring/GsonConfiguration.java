package io.idmint.spring;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import com.google.gson.TypeAdapter;
import com.google.gson.TypeAdapterFactory;
import com.google.gson.annotations.SerializedName;
import com.google.gson.reflect.TypeToken;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonWriter;
import java.io.IOException;
import java.lang.reflect.Field;
import java.math.BigInteger;
import java.util.HashSet;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.core.ResolvableType;
import org.springframework.util.ReflectionUtils;

/** Applies {@link JsonIds} in Gson. */
@ConditionalOnClass(Gson.class)
@ConditionalOnProperty(name = JsonIds.PROPERTY, havingValue = "true")
class GsonConfiguration {
    @Bean
    static JsonConfiguration.Library<Gson> idMintGsonLibrary() {
        return new JsonConfiguration.Library<>(
                Gson.class,
                gson -> gson.newBuilder().registerTypeAdapterFactory(new Ids()).create());
    }

    /** An adapter is not told whose property it writes, so the adapter of the object that has IDs changes them. */
    private static final class Ids implements TypeAdapterFactory {
        private static final Set<Class<?>> WIDE = Set.of(long.class, Long.class, BigInteger.class);

        @Override
        public <T> TypeAdapter<T> create(Gson gson, TypeToken<T> type) {
            if (WIDE.contains(type.getRawType())) {
                return changing(gson, type, json -> isRounded(json) ? asStrings(json) : json);
            }
            Set<String> ids = idNames(gson, type);
            if (ids.isEmpty()) {
                return null;
            }
            return changing(gson, type, json -> {
                if (json instanceof JsonObject object) {
                    ids.stream().filter(object::has).forEach(id -> object.add(id, asStrings(object.get(id))));
                }
                return json;
            });
        }

        private static Set<String> idNames(Gson gson, TypeToken<?> owner) {
            Set<String> names = new HashSet<>();
            ReflectionUtils.doWithFields(owner.getRawType(), field -> {
                SerializedName given = field.getAnnotation(SerializedName.class);
                String name = given != null
                        ? given.value()
                        : gson.fieldNamingStrategy().translateName(field);
                if (isWide(field, owner) && JsonIds.isId(name, field.getAnnotation(IdMintId.class))) {
                    names.add(name);
                }
            });
            return names;
        }

        private static boolean isWide(Field field, TypeToken<?> owner) {
            ResolvableType type = ResolvableType.forField(field, ResolvableType.forType(owner.getType()));
            ResolvableType element = type.isArray()
                    ? type.getComponentType()
                    : type.asCollection().getGeneric();
            return WIDE.contains(type.toClass()) || WIDE.contains(element.toClass());
        }

        private static boolean isRounded(JsonElement json) {
            return json instanceof JsonPrimitive value
                    && value.isNumber()
                    && !JsonIds.isSafeInJavaScript(value.getAsNumber());
        }

        private static JsonElement asStrings(JsonElement json) {
            if (json instanceof JsonArray array) {
                for (int i = 0; i < array.size(); i++) {
                    array.set(i, asStrings(array.get(i)));
                }
            }
            return json instanceof JsonPrimitive value ? new JsonPrimitive(value.getAsString()) : json;
        }

        private <T> TypeAdapter<T> changing(Gson gson, TypeToken<T> type, UnaryOperator<JsonElement> change) {
            TypeAdapter<T> usual = gson.getDelegateAdapter(this, type);
            TypeAdapter<JsonElement> tree = gson.getAdapter(JsonElement.class);
            return new TypeAdapter<>() {
                @Override
                public void write(JsonWriter out, T value) throws IOException {
                    tree.write(out, change.apply(usual.toJsonTree(value)));
                }

                @Override
                public T read(JsonReader in) throws IOException {
                    return usual.read(in);
                }
            };
        }
    }
}
