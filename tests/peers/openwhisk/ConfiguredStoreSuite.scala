package org.apache.openwhisk.core.database.actstore.test

import org.apache.openwhisk.core.database.test.behavior.ActivationStoreBehavior
import org.apache.openwhisk.core.database.{ActivationStore, ActivationStoreProvider, UserContext}
import org.apache.openwhisk.core.entity._
import org.apache.openwhisk.spi.SpiLoader

/** OpenWhisk's own suite, on whichever store whisk.spi names. No check is repeated or relaxed. */
class ConfiguredStoreSuite extends ActivationStoreBehavior {
  override def storeType = "Configured"

  override lazy val context: UserContext = {
    val key = BasicAuthenticationAuthKey()
    UserContext(Identity(Subject(), Namespace(EntityName("guest"), key.uuid), key))
  }

  override lazy val activationStore: ActivationStore =
    SpiLoader.get[ActivationStoreProvider].instance(actorSystem, logging)
}
